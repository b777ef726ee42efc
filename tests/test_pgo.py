"""Profiles for optimizers. The fixtures fix the counts, and each compiler says what it read."""
import os
import re
import shutil
from pathlib import Path

import pytest

from support import traces
from support.binaries import Binary
from support.exports import branched, export, in_llvm_order, large
from support.programs import (BACKTRAIL, FIXTURES, ROOT, RUSTUP_HOME, backtrail, from_conda, need,
                              run)

SOURCE = FIXTURES / "pgo_program.c"
PROBES = ["-fpseudo-probe-for-profiling"]
LINES = ["-fdebug-info-for-profiling", "-funique-internal-linkage-names"]
THIN_LTO = ["-flto=thin", "-ffunction-sections", "-fuse-ld=lld", "-w"]
ROUNDS = 10000


def gcc(version):
    return "gcc" if version == 12 else from_conda(f"gcc-{version}", "x86_64-conda-linux-gnu-gcc")


def compile_program(compiler="gcc", *flags, part=("-c",)):
    shutil.copy(SOURCE, "pgo_part.c")  # clang makes names unique by their file's
    run(compiler, "-O2", "-g", *flags, "-DPART", *part, "pgo_part.c", "-o", "part")
    run(compiler, "-O2", "-g", *flags, SOURCE, "-Wl,--no-as-needed", Path("part").resolve(),
        "-o", "program")


def train(*compiling, **options):
    compile_program(*compiling, **options)
    traces.record("./program", ROUNDS)


def as_gcc_reads(version, *flags):
    """The optimized code of each function."""
    dump = run(gcc(version), "-O2", "-g", "-fauto-profile=program.afdo", *flags, "-c", SOURCE,
               "-fdump-tree-optimized=stdout").stdout
    return {body.split()[0]: body for body in dump.split(";; Function ")[1:]}


def shares(body):
    return sorted(float(share) for share in re.findall(r"goto <bb \d+>; \[([\d.]+)%\]", body))


GCCS = [12, pytest.param(15, marks=large), pytest.param(16, marks=large)]


@pytest.mark.parametrize("version", GCCS)
@pytest.mark.parametrize("dwarf", ["-gdwarf-4", "-gdwarf-5"])
def test_gcc_learns_inlined_branches_discriminators_and_targets(version, dwarf):
    train(gcc(version), dwarf)
    result = backtrail("export", "-x", "program", "-o", "program.afdo")
    code = as_gcc_reads(version)
    assert shares(code["inlines"]) == [10, 90]
    assert "== common_target" in code["dispatches"] and shares(code["dispatches"]) == [5, 95]
    assert shares(code["namesake"]) == [4, 96]
    if version > 12:
        assert shares(code["one_line"]) == [20, 80]
    if version < 16:
        assert "functions of one name, such as `namesake`" in result.stderr
    else:
        assert shares(as_gcc_reads(version, "-DPART")["namesake"]) == [25, 75]
        assert result.stderr == ""


@large
def test_a_profile_for_another_gcc():
    train()
    export("gcov", "--gcc", "16", "-x", "program", "-o", "program.afdo")
    assert shares(as_gcc_reads(16)["inlines"]) == [10, 90]


def test_gcov_of_a_binary_by_clang_needs_a_version():
    train(need("clang-19"))
    result = backtrail("export", "-x", "program", "-o", "program.afdo", check=False)
    assert result.returncode == 1 and "not built by GCC 12 to 16" in result.stderr
    assert not Path("program.afdo").exists()
    export("gcov", "--gcc", "12", "-x", "program", "-o", "program.afdo")
    assert shares(as_gcc_reads(12)["inlines"]) == [10, 90]


def calls_in(profile):
    return {(name, int(count)) for name, count in re.findall(r" (\w+_target):(\d+)", profile)}


@pytest.mark.parametrize("flags", [PROBES, LINES, PROBES + THIN_LTO])
def test_llvm_has_true_counts_and_equals_llvm_profgen(flags):
    train(need("clang-19"), *flags)
    ours = export("llvm", "-x", "program")
    assert re.search(rf"^one_line:\d+:{ROUNDS}$", ours, re.M)
    assert calls_in(ours) == {("common_target", ROUNDS * 19 // 20), ("seldom_target", ROUNDS // 20)}
    Path("ours").write_text(ours)
    export("llvm-profgen", "-x", "program", "-o", "ranges")
    run(need("llvm-profgen-19"), "--binary=program", "--unsymbolized-profile=ranges",
        "--output=theirs")
    assert in_llvm_order("ours") == in_llvm_order("theirs")


def first_weights(code, function):
    """The two weights of a function's first branch in LLVM's intermediate code, as shares."""
    body = re.search(rf"^define [^\n]*@{function}\(.*?^}}", code, re.M | re.S)[0]
    node = re.search(r"br i1 .*!prof (!\d+)", body)[1]
    weights = re.search(rf'^{node} = !{{!"branch_weights", i32 (\d+), i32 (\d+)', code, re.M)
    return sorted(round(100 * int(each) / sum(map(int, weights.groups())))
                  for each in weights.groups())


@pytest.mark.parametrize("flags", [PROBES, LINES])
def test_clang_learns_inlined_branches_and_those_of_one_line(flags):
    train(need("clang-19"), *flags)
    export("llvm", "-x", "program", "-o", "profile")
    code = run("clang-19", "-O2", "-g", *flags, "-fprofile-sample-use=profile", "-S", "-emit-llvm",
               SOURCE, "-o", "-").stdout
    assert first_weights(code, "inlines") == [10, 90]
    assert first_weights(code, "one_line") == [20, 80]


def test_unique_names_of_static_functions_are_shown_without_their_number():
    train(need("clang-19"), *LINES)
    report = backtrail("report", "--stdio", "-s", "sym").stdout
    assert "usual" in report and "__uniq" not in report


def test_damaged_probes_are_refused():
    train(need("clang-19"), *PROBES)
    run("objcopy", "--dump-section", ".pseudo_probe=probes", "program", "copy")
    Path("probes").write_bytes(Path("probes").read_bytes()[:-3])
    run("objcopy", "--update-section", ".pseudo_probe=probes", "program", "damaged")
    result = backtrail("export", "--format", "llvm", "-x", "damaged", check=False)
    assert result.returncode == 1 and "cannot read the pseudo probes of damaged" in result.stderr


def test_hardware_stacks_of_many_recordings_add_up(export_program):
    branched(export_program, 30, 10).write("first")
    branched(export_program, 5, 5).write("second")
    inputs = ("-x", export_program.path, "first", "second")
    assert re.search(r"^choose:\d+:50\n(?: 0: \d+\n)? 1: 50$", export("llvm", *inputs), re.M)
    start, test = export_program["choose"], export_program.test
    assert (f"1 choose {test.address - start:x} 1 choose {test.target - start:x} 0 35"
            in export("fdata", *inputs).splitlines())


def test_one_pass_writes_a_program_and_its_libraries():
    train(need("clang-19"), *PROBES, part=("-shared", "-fPIC"))
    backtrail("export", "--format", "llvm", "-o", "profiles/")
    assert re.search(rf"^one_line:\d+:{ROUNDS}$", Path("profiles/program.prof").read_text(), re.M)
    assert re.search(rf"^in_part:\d+:{ROUNDS // 2}$", Path("profiles/part.prof").read_text(), re.M)
    backtrail("export", "--format", "fdata", "-x", "part", "-x", "program", "-o", "two/")
    assert sorted(os.listdir("two")) == ["part.fdata", "program.fdata"]


@pytest.mark.parametrize("form", ["gcov", "llvm", "fdata"])
def test_a_rebuilt_binary_without_a_build_id_is_refused(form):
    train("gcc", "-Wl,--build-id=none")
    compile_program("gcc", "-Wl,--build-id=none", "-falign-functions=256")
    result = backtrail("export", "--format", form, "-x", "program", "-o", "out", check=False)
    assert result.returncode == 1 and not Path("out").exists()
    assert re.search("not the build that was recorded|changed", result.stderr)


def test_a_binary_without_debug_information_is_refused():
    train("gcc", "-g0")
    result = backtrail("export", "-x", "program", "-o", "program.afdo", check=False)
    assert result.returncode == 1 and "build it with -g" in result.stderr


def follow_recipe(title, source, rounds):
    guide = (ROOT / "docs/pgo.md").read_text()
    script = re.search(rf"^## {title}\n\n```sh\n(.*?)```", guide, re.M | re.S)[1]
    shutil.copy(FIXTURES / source, f"program{Path(source).suffix}")
    script = script.replace("typical-input", str(rounds)).replace("backtrail ", f"{BACKTRAIL} ")
    result = run("bash", "-euc", script, timeout=600)
    assert run("./program.fast", 1000).stderr == run("./program", 1000).stderr
    return result


def promotes_the_target(binary):
    """The caller compares the pointer with its usual target, and so has that address at hand."""
    return "<common_target>" in run("objdump", "--disassemble=dispatches", binary).stdout


@pytest.mark.parametrize("title, rounds", [("GCC", 10000), ("clang", 30000000)])
def test_the_recipe_for_c(title, rounds):
    need("clang-19")
    follow_recipe(title, "pgo_program.c", rounds)
    assert promotes_the_target("program.fast") and not promotes_the_target("program")


@large
def test_the_recipe_for_bolt_keeps_the_lines():
    result = follow_recipe("BOLT", "export_program.c", 60000000)
    assert re.search(r": [1-9]\d* out of \d+ functions .* have non-empty execution profile",
                     result.stdout)
    assert "invalid" not in result.stderr
    assert Binary(Path("program.fast"))["choose"] != Binary(Path("program"))["choose"]
    backtrail("record", "-e", "instructions", "--exact", "--", "./program.fast", 1000)
    report = backtrail("report", "--stdio", "-s", "srcline", "-S", "mix").stdout
    assert set(re.findall(r"\S+:7\b", report)) == {"program.c:7"}


@large
def test_the_recipe_for_rust(monkeypatch):
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP_HOME)
    monkeypatch.setenv("RUSTC_BOOTSTRAP", "1")
    follow_recipe("Rust", "pgo_program.rs", 300000000)
    traces.record("./program", ROUNDS)
    export("llvm", "-x", "program", "-o", "exact.prof")
    for profile, tolerance in ("exact.prof", 0), ("program.prof", 8):
        code = run("rustc", "-O", "-g", "-Zdebug-info-for-profiling", "--emit=llvm-ir",
                   f"-Zprofile-sample-use={profile}", "program.rs", "-o", "program.ll")
        assert code.stderr == ""
        assert first_weights(Path("program.ll").read_text(), "choose")[0] == pytest.approx(
            10, abs=tolerance)


@large
def test_the_recipe_for_go_and_its_profile_from_a_trace(monkeypatch):
    go = from_conda("go", "go")
    monkeypatch.setenv("PATH", f"{go.parent}:{os.environ['PATH']}")
    follow_recipe("Go", "pgo_program.go", 10000000)

    def calls_scramble(binary):
        return "<main.scramble>" in run("objdump", "--disassemble=main.total", binary).stdout

    assert calls_scramble("program") and not calls_scramble("program.fast")
    traces.record("./program", ROUNDS)
    export("go", "-x", "program", "-o", "exact.pgo")
    calls = run(go, "tool", "preprofile", "-i", "exact.pgo").stdout
    assert f"main.total\nmain.scramble\n4 {ROUNDS}\n" in calls
    assert f"main.total\nmain.(*square).area\n3 {ROUNDS * 99 // 100}\n" in calls
