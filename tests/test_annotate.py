"""`annotate`, --mine and folded recursion, on recordings whose every sample is known."""
import re
import shutil

import pytest

from support import traces
from support.binaries import Binary
from support.perfdata import CALLCHAIN, PLAIN, Event, Recording
from support.programs import backtrail, need, run
from support.reports import by_symbol, report
from support.views import SHAPES, at, record_branches, record_shapes, store


@pytest.fixture(scope="module", params=[("gcc", "-O0"), ("gcc", "-O2"), ("clang-19", "-O2")],
                ids=" ".join)
def shapes(build, request):
    return Binary(build(SHAPES.name, "-g", request.param[1], compiler=request.param[0]))


@pytest.fixture(scope="module")
def plain(build):
    return Binary(build(SHAPES.name, "-g", "-O0"))


def annotate(*arguments):
    return backtrail("annotate", *arguments).stdout


def costs(text):
    """By line, from the first column."""
    return {int(line): float(cost)
            for cost, line in re.findall(r"^ {1,3}([\d.]+)% +(\d+)", text, re.M)}


def test_inlined_cost_lands_on_the_calling_line(shapes):
    record_shapes(shapes)[0].write()
    text = annotate("-s", "work")
    assert "85.00% of cycles (85 samples), with 50.00% inlined into it" in text
    assert costs(text) == {at("0x111"): 10, at("0x555"): 25, at("work calls middle"): 50}
    source = SHAPES.read_text().splitlines()
    assert [(int(row[8:14]), row[17:]) for row in text.splitlines()[4:-1]] == [
        (n, source[n - 1]) for n in range(at("work begins"), at("work ends") + 1)]


def test_inlined_code_can_be_opened(shapes):
    record_shapes(shapes)[0].write()
    opened = annotate("-s", "work", "--open")
    assert costs(opened) == costs(annotate("-s", "work"))
    assert re.findall(r"((?: \|)+) +([\d.]+)% +(\d+)", opened) == [
        (" |", "20.00", str(at("0x222"))), (" |", "30.00", str(at("calls inner"))),
        (" | |", "30.00", "4")]
    assert "0x333" not in annotate("-s", "work", "--open=1")


def test_an_inlined_function_adds_up_over_its_copies(shapes):
    record_shapes(shapes)[0].write()
    assert costs(annotate("middle")) == {at("0x222"): 20, at("calls inner"): 45}
    assert costs(annotate("middle", "--line-numbers=relative")) == {1: 20, 2: 45}
    local = costs(annotate("middle", "--percent-type=local-period"))
    assert local == {at("0x222"): round(2000 / 65, 2), at("calls inner"): round(4500 / 65, 2)}


def test_all_functions_add_up_to_the_whole(shapes):
    record_shapes(shapes)[0].write()
    assert re.findall(r"^# (\w+) in \S+ ([\d.]+)%", annotate(), re.M) == [
        ("work", "85.00"), ("main", "15.00")]
    assert "# main" not in annotate("--percent-limit", "20")


def test_children_count_a_recursive_line_once(plain):
    record_shapes(plain)[0].write()
    assert costs(annotate("recurse", "--children")) == {
        at("calls work"): 25, at("calls itself"): 25}


def test_an_unknown_name_gets_near_matches(plain):
    record_shapes(plain)[0].write()
    result = backtrail("annotate", "-s", "middel", check=False)
    assert result.returncode == 1 and "did you mean middle?" in result.stderr


def instructions(text):
    """Rows as (cost, gutter, address, text)."""
    return [(float(row[1] or 0), row[2], int(row[3], 16), row[4]) for row in
            re.finditer(r"^ *(?:([\d.]+)%)?([-|+,`>^v ]*?) ([0-9a-f]+):  (.*)$", text, re.M)]


def test_instructions_and_arrows_agree_with_objdump(shapes):
    record_shapes(shapes)[0].write()
    rows = instructions(annotate("work", "--asm"))
    truth = shapes.instructions("work")
    assert [row[2] for row in rows] == [i.address for i in truth]
    assert {row[2]: row[0] for row in rows if row[0]} == {
        store(shapes, "work", constant): cost
        for constant, cost in [(0x111, 10), (0x222, 20), (0x333, 30), (0x555, 25)]}
    jumps = [i for i in truth if i.mnemonic.startswith("j")]
    assert {row[2] for row in rows if row[1].endswith(">")} == {i.target for i in jumps}
    assert {row[2] for row in rows if row[1].strip(" |")} == {
        address for i in jumps for address in (i.address, i.target)}


@pytest.mark.parametrize("target, jump", [
    ("aarch64", r"(b\.\w+|b|cbn?z|tbn?z)"), ("riscv64", r"(j|b\w+)"),
    ("powerpc64le", r"(b|b[tf][+-]?)"), ("s390x", r"(j\w*|cij\w+)")])
def test_other_processors_agree_with_llvm_objdump(build, target, jump):
    binary = Binary(build(SHAPES.name, "-g", "-O0", f"--target={target}-linux-gnu", "-nostdlib",
                          "-static", "-fuse-ld=lld", "-Wl,-emain", compiler="clang-19"))
    truth = re.findall(r"^ *(\w+): +\t(\S+)\t?(.*)", run(
        need("llvm-objdump-19"), "--disassemble-symbols=work", "--no-show-raw-insn",
        *["--mcpu=z15"] * (target == "s390x"), binary.path).stdout, re.M)
    recording = Recording(arch={"powerpc64le": "ppc64le"}.get(target, target))
    recording.sample(recording.load(binary)[int(truth[2][0], 16)])
    recording.write()
    rows = instructions(annotate("--asm"))
    # llvm-objdump leaves out the zeros at the function's end, and goes on into the padding.
    truth = [row for row in truth if int(row[0], 16) < sum(binary.symbols["work"])]
    assert [(row[2], row[3].split()[0]) for row in rows if row[3] != "(bad)"] == [
        (int(address, 16), mnemonic) for address, mnemonic, _ in truth]
    assert rows[2][0] == 100
    targets = {int(re.search(r"0x\w+(?= <|$)", operands)[0], 16) for _, mnemonic, operands in truth
               if re.fullmatch(jump, mnemonic) and "0x" in operands}
    assert len(targets) > 2 and {row[2] for row in rows if row[1].endswith(">")} == targets


def test_without_lines_it_shows_instructions(build):
    binary = Binary(build(SHAPES.name, "-O0"))
    record_shapes(binary)[0].write()
    assert sum(row[0] for row in instructions(annotate("work"))) == 85
    assert "mov dword ptr [rip+" in annotate("work", "-M", "intel")


def test_branch_figures(plain):
    recording, skip = record_branches(plain)
    recording.write()
    figures = "(taken:~25.0% of 40, mispredicts:4, cycles:~7)"  # too few to be sure
    assert re.search(rf"// the test\n +\^ branch at {skip.address:x} {re.escape(figures)}",
                     annotate("work"))
    assert next(row[3] for row in instructions(annotate("work", "--asm"))
                if row[2] == skip.address).endswith(figures)


def test_a_trace_gives_exact_figures(plain):
    traces.record(plain.path, 2, 3, check=False)
    # work runs its loop three times, and is then called to run it no time.
    text = annotate("work", "-n")
    assert re.search(r"// the loop\n.*\(taken:60.0% of 5, mispredicts:[1-5]\*\)", text)
    assert re.search(r"% +2 +\d+ +sink = 0x111", text)


def test_mine_rolls_a_library_up_to_the_calling_line(tmp_path):
    for folder in ("mine", "mine-not"):
        (tmp_path / folder).mkdir()
    shutil.copy(SHAPES, "mine")
    shutil.copy(SHAPES.with_suffix(".h"), "mine-not")
    (tmp_path / "mine-not/library.c").write_text("int library(void) { return 1; }\n")
    run("gcc", "-g", "-Imine-not", f"mine/{SHAPES.name}", "mine-not/library.c")
    binary = Binary(tmp_path / "a.out")
    recording, program = record_shapes(binary)
    called_from = program[binary.call("main", "recurse").end]
    recording.sample(program["library"], [program["library"], called_from], period=60_000)
    recording.sample(program["library"], [program["library"]], period=40_000)
    recording.write()

    rows = report("--mine", "mine", "-s", "srcline", "--no-children", "-g", "address")
    assert {row["Source:Line"]: row.percent() for row in rows} == {
        "library.c:1": 20, **{f"{SHAPES.name}:{at(marker)}": percent for marker, percent in [
            ("calls recurse", 30), ("calls inner", 22.5), ("0x555", 12.5), ("0x222", 10),
            ("0x111", 5)]}}
    assert rows[0].tree.paths() == [[f"main {SHAPES.name}:{at('calls recurse')}"]]
    assert "inner (inlined)" not in by_symbol(report("--mine", tmp_path / "mine"))
    assert "no frame's source" in backtrail("report", "--mine", "elsewhere").stderr


def test_recursion_folds_across_depths(plain):
    record_shapes(plain)[0].write()

    def chains(*options):
        rows = report("--no-children", "-c", "worker", *options)
        return rows[0].tree.paths()

    assert sorted(map(len, chains())) == [5, 7]
    assert chains("--fold-recursion") == [["work", "recurse (recursion:3-5)", "main"]]
    assert chains("--fold-recursion", "-g", "address")[0][1:3] == [
        f"recurse {SHAPES.name}:{at('calls work')}",
        f"recurse {SHAPES.name}:{at('calls itself')} (recursion:2-4)"]
    below = by_symbol(report("--fold-recursion"))["recurse"]
    assert below.percent("Children") == 25
    assert below.tree.paths() == [["recurse (recursion:3-5)", "work"]]


def test_a_deep_recursion_is_one_node(plain):
    recording = Recording(Event(fields=PLAIN | CALLCHAIN))
    program = recording.load(plain)
    again = program[plain.call("recurse", "recurse").end]
    recording.sample(program["recurse"], [program["recurse"]] + [again] * 7000)
    recording.write()
    assert report("--fold-recursion")[0].tree.paths() == [["recurse (recursion:7001)"]]
