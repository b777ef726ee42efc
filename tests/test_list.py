"""`list` and `probe -L`, the finding of sources, and labels that lead from a report to a listing."""
import http.server
import os
import re
import shutil
import threading
import urllib.parse
from pathlib import Path

import pytest

from support.binaries import Binary
from support.perfdata import Recording
from support.programs import BACKTRAIL, backtrail, need, run
from support.reports import line_of, report
from support.views import HEADER, NAMES, SHAPES, at, record_shapes, store


@pytest.fixture(scope="module", params=[("gcc", "-O0"), ("gcc", "-O2"), ("clang-19", "-O2"),
                                        ("gcc", "-O2", "-gdwarf-4", "-gsplit-dwarf")], ids=" ".join)
def shapes(build, request):
    return Binary(build(SHAPES.name, "-g", *request.param[1:], compiler=request.param[0]))


@pytest.fixture(scope="module")
def plain(build):
    return Binary(build(SHAPES.name, "-g", "-O0"))


@pytest.fixture(scope="module", params=["g++", "clang++-19"])
def names(build, request):
    return Binary(build(NAMES.name, "-g", "-O2", compiler=request.param))


def listings(*arguments):
    """For each listing, its heading and its rows as (number or None, text)."""
    found = []
    for row in backtrail("list", *arguments).stdout.splitlines():
        if row.startswith("<"):
            found.append((row, []))
        elif row:
            found[-1][1].append((int(row[:7]) if row[:7].strip() else None, row[9:]))
    return found


def listing(*arguments):
    ((heading, rows),) = listings(*arguments)
    return heading, rows


def text_of(path, first, last):
    return path.read_text().splitlines()[first - 1:last]


def test_a_function_is_listed_whole_and_no_further(shapes):
    heading, rows = listing("-x", shapes.path, "work")
    assert heading == f"<work@{SHAPES}:0>"
    assert [text for _, text in rows] == text_of(SHAPES, at("work begins"), at("work ends"))
    assert all(number in (None, index) for index, (number, _) in enumerate(rows))


def test_lines_with_code_are_numbered(shapes):
    _, rows = listing("-x", shapes.path, "work", "--line-numbers=absolute")
    numbered = {number for number, _ in rows}
    chains = shapes.inline_chains(i.address for i in shapes.instructions("work"))
    assert {chain[-1].line for chain in chains} - {0} <= numbered
    assert not numbered & {at("in a comment"), at("#if 0"), at("Nothing follows")}


def test_an_inlined_only_function(shapes):
    heading, rows = listing("-x", shapes.path, "inner")
    assert heading == f"<inner@{HEADER}:0>"
    assert [text for _, text in rows] == text_of(HEADER, 3, 6)
    assert [number for number, _ in rows][:3] == [0, 1, 2]


@pytest.mark.parametrize("spec, first, last", [
    ("work:3", 3, 14), ("work:3-8", 3, 8), ("work:3+2", 3, 4), ("work:12-999", 12, 14),
    ("work@views_shapes.c:4-4", 4, 4), ("work@fixtures/views_shapes.c", 0, 14)])
def test_ranges(plain, spec, first, last):
    heading, rows = listing("-x", plain.path, spec)
    assert heading.endswith(f":{first}>")
    start = at("work begins")
    assert [text for _, text in rows] == text_of(SHAPES, start + first, start + last)


def test_lines_of_a_file(plain):
    first, last = at("0x222"), at("0x111")
    heading, rows = listing("-x", plain.path, f"views_shapes.c:{first}-{last}")
    assert heading == f"<{SHAPES}:{first}>"
    assert [text for _, text in rows] == text_of(SHAPES, first, last)
    assert [n for n, _ in rows if n] == [first, first + 1, first + 2, at("work begins") + 1, last]
    both = backtrail("list", "-x", plain.path, f"views_shapes.c:{last}+1", "--line-numbers=both")
    assert both.stdout.splitlines()[1].split() == ["work:3", str(last), "sink", "=", "0x111;"]


def test_probe_is_laid_out_as_perf_does(plain, perf):
    theirs = run(perf, "probe", "-x", plain.path, "-L", "recurse:0-2").stdout
    ours = backtrail("probe", "-x", plain.path, "-L", "recurse:0-2").stdout
    assert ours.split("\n")[:4] == theirs.split("\n")[:4]


@pytest.mark.parametrize("spec, message", [
    ("wrok", "did you mean work?"), ("midle", "did you mean middle?"),
    ("work@other.c", "work is not defined in other.c"), ("other.c:3", "has no code from other.c"),
    ("work:99", "its last is 14"), ("work:8-3", "is empty"), ("work:x", "not a range"),
    ("shapes.c:1", "has no code from"), (":3", "no function or file"),
    ("_start", "no debug information")])
def test_what_cannot_be_listed_says_why(plain, spec, message):
    result = backtrail("list", "-x", plain.path, spec, check=False)
    assert (result.returncode, result.stdout) == (1, "") and message in result.stderr


def test_overloads_and_templates(names):
    def first_lines(spec):
        return [rows[0][0] for _, rows in listings("-x", names.path, spec, "--line-numbers=absolute")]

    square, rectangle = line_of(NAMES, "of a square"), line_of(NAMES, "of a rectangle")
    assert first_lines("area") == first_lines("shapes::area") == [square, rectangle]
    assert first_lines("area(int,int)") == first_lines("_ZN6shapes4areaEii") == [rectangle]
    assert first_lines("twice") == first_lines("twice<long>") == [line_of(NAMES, "twice begins")]
    assert first_lines("Box::operator<") == [line_of(NAMES, "operator<")]
    assert listing("-x", names.path, "Box::Box")[1][-1][1].endswith("Box ends")


@pytest.mark.parametrize("numbering", ["absolute", "relative", "both"])
@pytest.mark.parametrize("spelling", ["--full-names", "--no-full-names"])
def test_a_label_of_a_report_lists_its_line(names, numbering, spelling):
    count = next(symbol for symbol in names.symbols if "5count" in symbol)
    for function, constant in [("main", 0x222), (count, 0x111)]:
        recording = Recording()
        recording.sample(recording.load(names)[store(names, function, constant)])
        recording.write()
        (row,) = report("-s", "srcline", "--line-numbers", numbering, spelling)
        label = row["Source:Line"]
        assert (".cpp:" in label, bool(re.search(r"\)( const)?:1\b", label))) == (
            numbering != "relative", numbering != "absolute")
        assert re.search(rf"100.00% +\d+ +sink = {constant:#x};",
                         backtrail("list", label).stdout.splitlines()[1])


def test_relative_lines_in_report_and_script(shapes):
    record_shapes(shapes)[0].write()
    rows = report("-s", "srcline", "--no-children", "--line-numbers=relative", "-g", "address")
    assert {row["Source:Line"]: row.percent() for row in rows} == {
        "inner:1": 45, "work:6": 25, "middle:1": 20, "work:3": 10}
    assert rows[0].tree.paths()[0] == ["inner:1 (inlined)", "middle:2 (inlined)", "work:7", "main:3"]
    outer = report("-s", "srcline", "--no-children", "--line-numbers=relative", "--no-inline")
    assert outer[0]["Source:Line"] == "inner:1"
    script = backtrail("script", "-F", "ip,srcline", "--line-numbers=both").stdout
    assert "  inner:1 views_shapes.h:4 (inlined)\n" in script
    assert f"  main:3 views_shapes.c:{at('first call of work')}\n" in script


def test_a_line_from_another_file_stays_absolute():
    Path("body.inc").write_text("\n\n\n\nsink = 0x111;\n")
    Path("a.c").write_text('volatile int sink;\nint main(void) {\n#include "body.inc"\n}\n')
    run("gcc", "-g", "a.c")
    binary = Binary(Path("a.out").resolve())
    recording = Recording()
    recording.sample(recording.load(binary)[store(binary, "main", 0x111)])
    recording.write()
    assert report("-s", "srcline", "--line-numbers=relative")[0]["Source:Line"] == "body.inc:5"
    assert re.search(r"100.00% +5 +body.inc:5  sink", backtrail("annotate").stdout)


def test_costs_from_a_recording(shapes):
    record_shapes(shapes)[0].write()
    costs = re.findall(r"([\d.]+)% +(\d+)", backtrail("list", "-i", "perf.data", "work").stdout)
    assert costs == [("10.00", "3"), ("25.00", "6"), ("50.00", "7")]


def compiled_copy(compiler="gcc", text=None):
    Path("old/src").mkdir(parents=True)
    shutil.copy(HEADER, "old/src")
    Path("old/src/shapes.c").write_bytes(text or SHAPES.read_bytes())
    run(need(compiler), "-g", "-w", "src/shapes.c", "-o", "../program", cwd="old")
    return Path.cwd()


def test_a_recording_refuses_a_rebuilt_binary():
    folder = compiled_copy()
    record_shapes(Binary(folder / "program"))[0].write()
    run("gcc", "-g", "-O1", "old/src/shapes.c", "-o", "program")
    result = backtrail("list", "work", check=False)
    assert result.returncode == 1 and "another build id" in result.stderr


def test_moved_sources():
    folder = compiled_copy()
    os.rename("old", "new")
    missing = backtrail("list", "-x", "program", "work", "--prefix", f"{folder}/old=/nowhere")
    assert f"      3  shapes.c:{at('0x111')}\n" in missing.stdout
    assert f"tried {folder}/old/src/shapes.c, /nowhere/src/shapes.c" in missing.stderr
    for options in (["--source", "new"], ["-s", "new/src"], ["--prefix", f"{folder}/old/=new"]):
        found = backtrail("list", "-x", "program", "work", *options)
        assert "sink = 0x111" in found.stdout and found.stderr == ""
    assert "not found" in backtrail("list", "-x", "program", "work", "--prefix",
                                    f"{folder}/ol=ne").stderr


def test_sources_from_debuginfod(monkeypatch):
    folder = compiled_copy()
    shutil.rmtree("old")
    served = f"/buildid/{Binary('program').build_id}/source{folder}/old/src/shapes.c"

    class Server(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            is_served = urllib.parse.unquote(self.path) == served
            self.send_response(200 if is_served else 404)
            self.end_headers()
            self.wfile.write(SHAPES.read_bytes() * is_served)

    with http.server.HTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(folder / "downloads"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        found, missing = [backtrail("list", "-x", "program", name) for name in ("work", "inner")]
        server.shutdown()
    assert "sink = 0x111" in found.stdout and "views_shapes.h was not found" in missing.stderr


def test_a_kernel_module():
    Path("info.c").write_text('__attribute__((section(".modinfo"))) char info[] = "name=m";\n')
    run("gcc", "-g", "-r", SHAPES, "info.c", "-o", "m.ko")
    assert listing("-x", "m.ko", "work:3+1")[1] == [(3, "  sink = 0x111;")]


@pytest.mark.parametrize("compiler, touched, edited", [
    ("clang-19", "", "differs from the file that was compiled"),
    ("gcc", "is newer than the binary", "is newer than the binary")])
def test_changed_sources(compiler, touched, edited):
    source = compiled_copy(compiler) / "old/src/shapes.c"
    shutil.copytree("old", "kept")
    later = os.stat("program").st_mtime + 10
    for text, warning in [(source.read_text(), touched), ("\n" + source.read_text(), edited)]:
        source.write_text(text)
        os.utime(source, (later, later))
        stderr = backtrail("list", "-x", "program", "work").stderr
        assert warning in stderr and bool(stderr) == bool(warning)
    kept = backtrail("list", "-x", "program", "work", "--source", "kept")
    assert kept.stdout.startswith("<work@kept/src/shapes.c:0>") and kept.stderr == ""


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_odd_text(end):
    lines = [b"\xef\xbb\xbfint main(void) {", b"\treturn\t0; // caf\xe9 caf\xc3\xa9",
             b"  // \x1b[2J \xe2\x80\xae", b"}"]
    compiled_copy(text=end.join(lines))
    assert listing("-x", "program", "main")[1] == [
        (0, "int main(void) {"), (1, "        return  0; // café café"),
        (None, r"  // \x1b[2J \u202e"), (3, "}")]


def test_a_pipe_in_place_of_a_source_does_not_hang():
    source = compiled_copy() / "old/src/shapes.c"
    source.unlink()
    os.mkfifo(source)
    assert "(not a file)" in backtrail("list", "-x", "program", "work", timeout=20).stderr


def test_a_separate_debug_file(plain):
    run("objcopy", "--only-keep-debug", plain.path, "program.debug")
    assert listing("-x", "program.debug", "work") == listing("-x", plain.path, "work")


def test_under_the_name_perf_list_means_events(perf):
    os.symlink(BACKTRAIL, "perf")
    assert "cpu-clock" in run("./perf", "list", "sw").stdout
