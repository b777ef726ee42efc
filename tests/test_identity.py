"""Which function some code is, what tells it from its namesakes, and which names find it."""
import html
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from support import traces
from support.binaries import Binary
from support.exports import clock_event, export, folded, rows
from support.identity import Namesakes
from support.perfdata import Recording
from support.programs import BACKTRAIL, FIXTURES, RUSTUP_HOME, backtrail, need, run
from support.reports import report


def costs(*options, key="sym"):
    """Samples by label. No two rows read the same."""
    found = [(list(row.values())[-1].removeprefix("[.] "), int(row["Samples"])) for row in
             report("--no-children", "-g", "none", "-F", f"sample,{key}", *options)]
    assert len(found) == len(dict(found))
    return dict(found)


def sample(binary, counts, path="perf.data"):
    """`counts` is by the constant that an instruction holds."""
    recording = Recording(clock_event(0))
    loaded = recording.load(binary)
    listing = run("objdump", "-d", binary.path).stdout
    for constant, count in counts.items():
        address = int(re.search(rf"^ *(\w+):.*\${constant:#x},", listing, re.M)[1], 16)
        for _ in range(count):
            recording.sample(loaded[address])
    recording.write(path)


def test_statics_and_files_of_one_name_stay_apart(namesakes):
    namesakes.record({"a": 3, "b": 7})
    assert costs() == {"work (a/util.c)": 3, "work (b/util.c)": 7}
    assert costs(key="srcfile") == {"a/util.c": 3, "b/util.c": 7}
    assert costs(key="srcline") == {"a/util.c:4": 3, "b/util.c:4": 7}
    assert {row["file"] for row in rows()} == {"util.c"}


def test_a_label_finds_its_function_again(namesakes):
    namesakes.record({"a": 3, "b": 7, "helper": 1, "library": 2})
    for label, count in costs().items():
        assert costs("-S", label) == {label: count}
        assert len(backtrail("script", "-G", "-F", "ip", "-S", label).stdout.split()) == count
    for command in ("annotate", "list"):
        text = backtrail(command, "work (b/util.c)").stdout
        assert "The body in b" in text and "The body in a" not in text


def test_a_column_of_binaries_makes_their_names_in_labels_needless(namesakes):
    namesakes.record({"helper": 1, "library": 2})
    assert costs() == {"helper (program)": 1, "helper (libvendor.so)": 2}
    assert [(row["Shared Object"], row["Symbol"]) for row in report(
        "--no-children", "-g", "none", "-s", "dso,sym")] == [
        ("libvendor.so", "[.] helper"), ("program", "[.] helper")]


def test_without_debug_information_addresses_tell_statics_apart(tmp_path):
    plain = Namesakes(tmp_path, "-g0")
    plain.record({"a": 3, "b": 7})
    a, b = sorted(int(address, 16) for address in
                  re.findall(r"(\w+) t work$", run("nm", plain.program.path).stdout, re.M))
    assert costs() == {f"work ({a:#x})": 3, f"work ({b:#x})": 7}


def test_two_programs_of_one_name_stay_apart_but_copies_do_not(build):
    for folder, level in (("one", "-O1"), ("two", "-O2"), ("copy", "-O1")):
        Path(folder).mkdir()
        shutil.copy(build("identity_names.cpp", "-g", level), f"{folder}/program")
        sample(Binary(Path(f"{folder}/program").resolve()), {0x111: 1}, f"{folder}.data")
    name = "shapes::Box::area(int, int) const"
    assert costs("-i", "one.data", "-i", "two.data") == {
        f"{name} (one/program)": 1, f"{name} (two/program)": 1}
    assert costs("-i", "one.data", "-i", "copy.data") == {name: 2}


def test_copies_and_parts_belong_to_their_function(namesakes):
    namesakes.record({"stir in a": 2, "stir in b": 5, "cold": 6, "hot": 8, "part": 1})
    assert costs() == {"stir (inlined)": 7, "check": 14, "lookup": 1}
    assert "program;main;lookup" in folded()
    assert "recursion" not in backtrail("report", "--stdio", "--fold-recursion").stdout
    assert "program;main;lookup.part.0" in folded("--no-inline")
    tree = backtrail("flow", "--from", "main", "--", namesakes.program.path).stdout
    assert not re.search(r"^( +)lookup.*\n\1  lookup", tree, re.M) and "lookup" in tree
    assert re.findall(r"work \S+", tree) == ["work (a/util.c)", "work (b/util.c)"]


def test_an_alias_and_its_inlined_copies_are_one_function(build):
    sample(Binary(build("identity_alias.c", "-g", "-O2")), {0x111: 3, 0x222: 4})
    assert costs() == {"triple": 7}
    assert costs("-S", "__triple") == {"triple": 7}


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
def test_anonymous_namespaces_and_lambdas_stay_apart(build, compiler):
    other = build("identity_hidden.cpp", "-g", "-O1", "-c", compiler=compiler)
    binary = Binary(build("identity_names.cpp", "-g", "-O1", other, compiler=compiler))
    sample(binary, {0x333: 1, 0x444: 2, 0x555: 3, 0x666: 4})
    found = costs()
    assert sorted(found.values()) == [1, 2, 3, 4]
    assert found["(anonymous namespace)::hidden() (identity_names.cpp)"] == 1
    assert found["(anonymous namespace)::hidden() (identity_hidden.cpp)"] == 2


@pytest.mark.parametrize("mangling", [(), ("-C", "symbol-mangling-version=v0")])
def test_rust_closures_and_methods(build, monkeypatch, mangling):
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP_HOME)
    binary = Binary(build("identity_rust.rs", "-O", "-g", *mangling, compiler="rustc"))
    sample(binary, {0x1111: 1, 0x2222: 2, 0x3333: 3, 0x4444: 4, 0x5555: 5})
    assert sorted(count for label, count in costs().items() if "closure" in label) == [1, 2, 3]
    for name in ("total", "Basket::total", "identity_rust::Basket::total"):
        assert list(costs("-S", name).values()) == [4]
        assert "0x4444" in backtrail("list", name).stdout
    for name in ("weight", "Basket::weight", "Heavy::weight"):
        assert list(costs("-S", name).values()) == [5]


def test_go_names(tmp_path):
    run(need("go"), "build", "-o", "spin", FIXTURES / "names_go.go")
    sample(Binary(tmp_path / "spin"), {2654435761: 2})
    for name in ("mix", "counter.mix", "(*counter).mix", "main.(*counter).mix"):
        assert "2654435761" in backtrail("list", name).stdout


@pytest.mark.parametrize("name", ["area", "Box::area", "area(int, int)", "area(int,int) const",
                                  "_ZNK6shapes3Box4areaEii", "area@identity_names.cpp"])
def test_every_command_takes_the_same_names(build, name):
    binary = Binary(build("identity_names.cpp", "-g", "-O1"))
    sample(binary, {0x111: 3, 0x222: 4})
    assert costs("-S", name) == {"shapes::Box::area(int, int) const": 3}
    assert len(backtrail("script", "-F", "ip", "-S", name).stdout.split()) == 3
    assert "(3 samples)" in backtrail("annotate", name).stdout
    assert "0x111" in backtrail("list", name).stdout
    assert list(folded("-S", name).values()) == [3000]
    compared = backtrail("diff", "--json", "-S", name, "perf.data", "perf.data").stdout
    assert json.loads(compared)["total"]["new"]["samples"] == 3
    traces.record(binary.path)
    assert backtrail("flow", "--from", name).stdout.startswith("shapes::Box::area")
    assert backtrail("flow", "-S", name).stdout.splitlines()[-1].split()[0] == "shapes::Box::area"
    found = json.loads(backtrail("branches", "--json", "-S", name).stdout)["branches"]
    assert {each["function"] for each in found} == {"shapes::Box::area(int, int) const"}
    traces.record(binary.path, options=["--from", name])
    assert "area" in backtrail("flow").stdout and "rehash" not in backtrail("flow").stdout


@pytest.mark.parametrize("option, said", [
    (["-S", "wrok"], "function wrok"), (["--dsos", "nosuch.so"], "binary nosuch.so"),
    (["--pid", "1"], "--pid"), (["-c", "nobody"], "--comms"), (["--mine", "/nowhere"], "--mine")])
@pytest.mark.parametrize("command", [
    "report --stdio", "script", "annotate", "branches", "flow", "diff perf.data perf.data",
    *(f"export -o out --format {form}" for form in ("html", "folded", "svg", "pprof", "jsonl"))])
def test_a_filter_that_matches_nothing_says_so(namesakes, command, option, said):
    if command in ("branches", "flow"):
        traces.record(namesakes.program.path)
    else:
        namesakes.record({"a": 3})
    assert said in backtrail(*command.split(), *option, check=False).stderr


def test_mine_in_a_trace(namesakes):
    traces.record(namesakes.program.path)
    tree = backtrail("flow", "--from", "main", "--mine", namesakes.own).stdout
    assert re.search(r"library_call .*\n +helper \[program\]", tree)
    assert "printf" not in tree and "vendor_inline" not in tree and "stir" in tree
    assert "printf" in backtrail("flow", "--from", "main").stdout


def test_a_terminal_shortens_names_in_every_view(build):
    binary = Binary(build("identity_names.cpp", "-g", "-O1"))
    sample(binary, {0x222: 4}, "samples.data")
    traces.record(binary.path)
    for command in ("report --stdio -i samples.data", "script -i samples.data",
                    "annotate -i samples.data", "diff samples.data samples.data",
                    "export --format folded samples.data", "branches -S rehash", "flow -S rehash"):
        for whole in ([], ["--full-names"]):
            line = shlex.join(["env", "TERM=xterm", BACKTRAIL, "--no-pager", *command.split(),
                               *whole])
            text = run("script", "-qec", line, "/dev/null").stdout
            assert "rehash" in text and ("char_traits" in text) == bool(whole), command
    labels = re.findall(r"<text[^>]*>([^<]*rehash[^<]*)", export("svg", "samples.data"))
    assert [html.unescape(text) for text in labels] == ["Table<...>::rehash(...)"]


def test_a_precise_sample_and_its_later_chain_make_one_stack(namesakes):
    chains = namesakes.chains()
    recording = Recording(clock_event())
    at = recording.load(namesakes.program)
    work, from_a, main = (at[address] for _, address in chains["a"])
    for period, ip, chain in [(1, work, [work + 10, from_a, main]),  # still in the function
                              (2, at["from_a"], [work, from_a, main]),  # in its callee by then
                              (4, work, [from_a, main])]:  # in some other
        recording.sample(ip, chain, period=period)
    recording.write()
    assert folded() == {"program;main;from_a;work": 1, "program;main;from_a": 2,
                        "program;main;from_a;[skid];work": 4}
    (entry,) = report("--no-children", "-s", "dso,sym", "-S", "from_a")
    assert entry.tree.paths() == [["from_a", "main"]]
