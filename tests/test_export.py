"""What all formats share: merging, filters and the output file. Folded stacks and SVG."""
import os
import resource
import shutil
import signal
import xml.etree.ElementTree as ElementTree
from collections import Counter
from pathlib import Path

import pytest

from support.exports import (FLAGS, SOURCE, USUAL, Program, branched, clock_event, export, folded,
                             line, rows, sampled)
from support.perfdata import CALLCHAIN, IDENTIFIER, KERNEL_START, PLAIN, Event, Recording
from support.programs import backtrail
from support.reports import by_symbol, report

SVG = "{http://www.w3.org/2000/svg}"
SAMPLE_FORMATS = ["html", "folded", "svg", "pprof", "firefox", "jsonl"]
TRUTH = {f"program;{stack}": samples * period for stack, (samples, period) in USUAL.items()}


def test_folded_stacks_are_weighted_by_period(export_program):
    sampled(export_program).write()
    assert folded() == TRUTH


def test_folded_totals_equal_the_reports_on_a_real_recording(export_program):
    backtrail("record", "-e", "cpu-clock:u", "-F", "5000", "-g", "--", export_program.path,
              "20000000")
    own = Counter()
    for stack, period in folded("-d", "export_program").items():
        own[stack.split(";")[-1].removesuffix("_[i]")] += period
    table = report("--no-children", "-g", "none", "-F", "period,sym", "-d", "export_program")
    own.pop("[export_program]", None)
    assert "mix" in own
    assert own == {name.removesuffix(" (inlined)"): int(row["Period"])
                   for name, row in by_symbol(table).items() if not name.startswith("0x")}


def test_no_inline_and_lines(export_program):
    sampled(export_program).write()
    assert folded("--no-inline") == {stack.removesuffix(";mix_[i]"): period
                                     for stack, period in TRUTH.items()}
    at = "export_program.c:"
    assert folded("--lines")[f"program;main {at}{line('main dispatches')};leaf {at}"
                             f"{line('leaf inlines')};mix {at}{line('mix works')}_[i]"] == 2500


def test_a_sample_counts_where_it_fell_whatever_its_chain_says(export_program):
    recording = Recording(clock_event())
    at = recording.load(export_program)
    other, caller = at["other"], at[export_program.dispatch.end]
    recording.sample(other, [], period=1)
    recording.sample(other, [other + 7, caller], period=20)  # a precise event
    recording.sample(0x1234, [0x1234, caller], period=300)
    recording.write()
    assert folded() == {"program;other": 1, "program;main;other": 20, "program;main;[unknown]": 300}


@pytest.mark.parametrize("copies", [1, 2])
def test_words_that_are_no_return_addresses_read_as_unknown(export_program, copies):
    recording = Recording(clock_event())
    other = recording.load(export_program)["other"]
    recording.sample(other, [other, 0x10, 0x20], period=3)
    recording.sample(other, [other, 0x30], period=4)
    assert folded(*[recording.write()] * copies) == {"program;[unknown];other": 7 * copies}


@pytest.mark.parametrize("options, kept", [
    (["-S", "mix"], ["main;choose;leaf;mix_[i]", "main;leaf;mix_[i]"]),
    (["-S", "other,choose"], ["main;other", "main;choose"]),
    (["-d", "export_program", "-c", "program", "--pid", "100"], list(USUAL)),
    (["--time", "1.000003,1.000004"], ["main;choose;leaf;mix_[i]"]),
    (["--tid", "7"], []),
])
def test_filters(export_program, options, kept):
    sampled(export_program).write()
    assert folded(*options) == {f"program;{stack}": TRUTH[f"program;{stack}"] for stack in kept}


def test_events_are_never_added_together(export_program):
    fields = PLAIN | CALLCHAIN | IDENTIFIER
    recording = Recording(Event("cycles:u", fields), Event("cache-misses", fields, config=3))
    at = recording.load(export_program)
    recording.sample(at["other"], period=5)
    recording.sample(at["choose"], period=7, event=1)
    recording.write()
    result = backtrail("export", "--format", "folded")
    assert result.stdout == "program;other 5\n"
    assert "leaving out 1 sample of cache-misses" in result.stderr
    assert folded("-e", "cache-misses") == {"program;choose": 7}
    assert folded("-e", "cycles") == {"program;other": 5}
    assert {(row["event"], row["period"]) for row in rows()} == {("cycles:u", 5),
                                                                 ("cache-misses", 7)}
    assert "only cycles:u, cache-misses" in backtrail("export", "--format", "folded", "-e", "x",
                                                      check=False).stderr


def test_inputs_merge_by_build_id_wherever_the_binary_was(export_program):
    sampled(export_program, path="/gone/first-name", base=0x7000_0000_0000).write("a")
    sampled(export_program).write("b", "zstd")
    sampled(export_program, path="/gone/third-name", base=0x1000_0000).write("c", "pipe")
    assert folded("-i", "a", "-i", "b", "c") == {stack: 3 * TRUTH[stack] for stack in TRUTH}
    assert len(rows("a", "b", "c")) == len(USUAL)


@pytest.mark.parametrize("whole, user", [("cpu-clock", "cpu-clock:u"), ("cycles:P", "cycles:Pu")])
def test_an_event_merges_whether_or_not_the_kernel_was_sampled(export_program, whole, user):
    exclude_kernel = 5
    event = Event(whole, PLAIN | CALLCHAIN)
    sampled(export_program, event=event).write("root")
    event = Event(user, event.fields, flags=(*event.flags, exclude_kernel))
    sampled(export_program, event=event).write("user")
    for order in ("root", "user"), ("user", "root"):
        assert folded(*order) == {stack: 2 * TRUTH[stack] for stack in TRUTH}
        assert {row["event"] for row in rows(*order)} == {whole}
        assert f"only some of the recordings sample {whole} in kernel code" in backtrail(
            "export", "--format", "folded", *order).stderr
    assert {row["event"] for row in rows("user", "user")} == {user}


def test_two_builds_at_one_path_do_not_merge(export_program, build):
    rebuilt = Program(build(SOURCE.name, *FLAGS, "-falign-functions=256"))
    sampled(export_program, path="/bin/x").write("a")
    sampled(rebuilt, path="/bin/x").write("b")
    for each in export_program, rebuilt:
        cached = Path(".debug/.build-id", each.build_id[:2], each.build_id[2:])
        cached.mkdir(parents=True)
        shutil.copy(each.path, cached / "elf")
    assert folded("a", "b") == {stack: 2 * TRUTH[stack] for stack in TRUTH}
    assert Counter(row["build_id"] for row in rows("a", "b")) == {export_program.build_id: 4,
                                                                  rebuilt.build_id: 4}


def test_one_kernel_merges_across_boots():
    Path("kallsyms").write_text("".join(f"{KERNEL_START + offset:x} T {name}\n" for offset, name in
                                        [(0, "_text"), (0x100, "schedule"), (0x200, "_etext")]))
    for name, slide in ("a", 0), ("b", 0x2000000):
        recording = Recording(clock_event())
        recording.kernel(KERNEL_START + slide, build_id="ab" * 20)
        recording.sample(KERNEL_START + slide + 0x110, period=4)
        recording.write(name)
    for order in ("a", "b"), ("b", "a"):
        assert [(row["function"], row["period"]) for row in
                rows("--kallsyms", "kallsyms", *order)] == [("schedule", 8)]


def test_many_inputs_need_few_open_files(export_program):
    recording = sampled(export_program)
    names = [recording.write(f"{number}.data") for number in range(100)]
    text = export("folded", *names, "-j2",
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)))
    assert f"program;main;other {100 * TRUTH['program;main;other']}\n" in text


@pytest.mark.parametrize("form", SAMPLE_FORMATS)
def test_output_does_not_depend_on_threads(export_program, form):
    addresses = [each.address for name in ("main", "choose", "leaf")
                 for each in export_program.instructions(name)]
    for name in "ab":
        recording = Recording(clock_event())
        at = recording.load(export_program)
        for number in range(4000):
            chain = [at[addresses[number * prime // 7 % len(addresses)]] for prime in (3, 11, 29)]
            recording.sample(chain[0], chain, period=1 + number % 13, tid=100 + number % 3)
        recording.write(name)
    assert len({export(form, "a", "b", f"-j{jobs}", binary=True) for jobs in (1, 2, 5)}) == 1


def test_a_failure_leaves_the_old_file_and_nothing_else(export_program):
    sampled(export_program).write()
    Path("bad").write_text("not a recording, though it is long enough to be one")
    Path("out").write_text("precious")

    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    for inputs, options, cause in [(["perf.data", "bad"], {}, "bad: "),
                                   ([], {"preexec_fn": limit_file_size}, "out: File too large")]:
        result = backtrail("export", "--format", "svg", "-o", "out", *inputs, check=False,
                           **options)
        assert result.returncode == 1 and cause in result.stderr
        assert Path("out").read_text() == "precious"
        assert sorted(os.listdir()) == ["bad", "out", "perf.data"]


def test_a_replaced_file_keeps_its_links_and_mode(export_program):
    sampled(export_program).write()
    Path("real").touch(0o600)
    Path("link.folded").symlink_to("real")
    backtrail("export", "-o", "link.folded")
    assert Path("link.folded").is_symlink() and Path("real").stat().st_mode & 0o777 == 0o600
    assert Path("real").read_text() == export("folded")


@pytest.mark.parametrize("arguments, message", [
    ([], "--format is missing"),
    (["--format", "pdf"], "'pdf' is not one of html, "),
    (["--format", "folded", "-o", "./perf.data"], "is an input"),
    (["--format", "folded", "-o", "no/such/file"], "No such file"),
    (["--format", "folded", "--branches"], "--branches does not apply"),
    (["--format", "pprof", "--no-source"], "--no-source does not apply"),
    (["--format", "bolt"], "needs -x BINARY"),
    (["--format", "jsonl", "--branches"], "record -b"),
    (["--format", "svg", "-S", "nothing"], "no samples to export"),
    (["--format", "trace"], "has no trace"),
    (["--format", "trace", "-C", "0"], "only --from, --depth, --tid"),
])
def test_refusals(export_program, arguments, message):
    before = sampled(export_program).write().read_bytes()
    result = backtrail("export", *arguments, check=False)
    assert result.returncode == 1 and message in result.stderr and not result.stdout
    assert Path("perf.data").read_bytes() == before


def boxes_of(svg):
    """(row from the root, name, figures, x, width) of each box."""
    groups = ElementTree.fromstring(svg).find(f"{SVG}g")
    heights = sorted({int(group[1].get("y")) for group in groups}, reverse=True)
    return [(heights.index(int(rect.get("y"))), *title.text.split("\n"), float(rect.get("x")),
             float(rect.get("width"))) for title, rect, _ in groups]


def test_svg_boxes_have_the_reports_totals(export_program):
    sampled(export_program).write()
    boxes = boxes_of(export("svg"))
    assert [(row, name, figures.split(",")[0]) for row, name, figures, *_ in boxes] == [
        (0, "all", "100.00%"), (1, "program", "100.00%"), (2, "main", "100.00%"),
        (3, "choose", "60.00%"), (4, "leaf", "50.00%"), (5, "mix (inlined)", "50.00%"),
        (3, "leaf", "25.00%"), (4, "mix (inlined)", "25.00%"), (3, "other", "15.00%")]
    totals = Counter()
    for _, name, _, _, width in boxes[2:]:
        totals[name] += 100 * width / boxes[0][4]
    assert totals == pytest.approx({name: row.percent("Children") for name, row in
                                    by_symbol(report("-s", "sym", "-g", "none")).items()})
    assert [x for row, _, _, x, _ in boxes if row == 3] == [10, 10 + 708, 10 + 1003]


def test_names_stay_text(export_program):
    recording = Recording(clock_event(), comm=b"<a;]]>&\n\xef\xbf\xbf\xff\"")
    recording.sample(recording.load(export_program)["other"], period=2)
    recording.write()
    assert folded() == {'<a:]]>&\\x0a\uffff\\xff";other': 2}
    assert boxes_of(export("svg"))[1][1] == '<a;]]>&\\x0a\ufffd\\xff"'
    assert rows()[0]["comm"] == '<a;]]>&\\x0a\uffff\\xff"'


def test_a_row_for_each_stack(export_program):
    sampled(export_program, host="web1").write()
    (row,) = [row for row in rows("--label", "v1") if row["stack"] == ["mix", "leaf", "main"]]
    assert row == {
        "label": "v1", "host": "web1", "event": "cpu-clock", "comm": "program",
        "object": "export_program", "build_id": export_program.build_id,
        "address": hex(export_program.in_mix), "function": "mix", "file": SOURCE.name,
        "path": str(SOURCE), "line": line("mix works"), "function_line": line("void mix"),
        "samples": 5, "period": 2500, "stack": ["mix", "leaf", "main"],
        "stack_files": [SOURCE.name] * 3,
        "stack_lines": [line("mix works"), line("leaf inlines"), line("main dispatches")]}


@pytest.mark.parametrize("taken", [0, 30])
def test_a_row_for_each_edge_with_its_fall_throughs(export_program, taken):
    branched(export_program, taken, 10, mispredicted=taken // 5).write()
    edges = {row["from_address"]: row for row in rows("--branches", "perf.data", "perf.data")}
    test = edges[hex(export_program.test.address)]
    assert (test["kind"], test["from_line"], test["to_address"]) == (
        "cond", line("choose tests"), hex(export_program.test.target))
    assert [test[key] for key in ("taken", "not_taken", "mispredicted", "predicted", "cycles")] == [
        2 * taken, 20, 2 * taken // 5, 8 * taken // 5, 10 * taken]
    call = edges[hex(export_program.choose_call.address)]
    assert (call["kind"], call["to_function"], call["taken"]) == ("call", "choose", 2 * taken + 20)
