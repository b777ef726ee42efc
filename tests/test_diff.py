import json
import random
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest

from support import traces
from support.binaries import Binary
from support.exports import FLAGS, MOVED_BY, SOURCE, Program, branched, line, sampled
from support.perfdata import Event, Recording
from support.programs import backtrail, run

MIX, OTHER, CHOOSE = "main;leaf;mix_[i]", "main;other", "main;choose"


@pytest.fixture
def slower(export_program, moved_program):
    """`other` costs three times as much; `choose` differs by chance."""
    sampled(export_program, {MIX: (600, 100), OTHER: (200, 100), CHOOSE: (200, 100)}).write("old")
    sampled(moved_program, {MIX: (600, 100), OTHER: (600, 100), CHOOSE: (210, 100)}).write("new")


def diff(*options):
    return json.loads(backtrail("diff", "--json", *options, "old", "new").stdout)


def changes(rows):
    return {row["function"]: (round(row["change_percent"], 2), row["noise"]) for row in rows}


def test_functions_match_across_builds(slower):
    result = diff()
    assert changes(result["functions"]) == {"other": (40, False), "choose": (1, True),
                                            "mix": (0, True)}
    assert result["functions"][0]["new"] == {"object": "version2", "samples": 600, "period": 60000,
                                             "percent": 60}
    assert (result["total"]["change_percent"], result["total"]["noise"]) == (41, False)
    assert "branches" not in result


def test_lines_match_from_the_start_of_their_function(slower):
    result = diff("--by", "line")
    assert list(result) == ["shares", "children", "total", "lines"]
    assert len(result["lines"]) == 3
    first = result["lines"][0]
    assert (first["function"], first["line_offset"], first["change_percent"]) == ("other", 1, 40)
    assert [(first[side]["file"], first[side]["line"]) for side in ("old", "new")] == [
        (SOURCE.name, line("other works")), ("moved.c", line("other works") + MOVED_BY)]


def test_text_marks_noise(slower):
    rows = [row.split() for row in backtrail("diff", "old", "new").stdout.splitlines()]
    assert ["#", "Total:", "+41.00%"] in rows
    assert ["+40.00%", "20.00%", "60.00%", "version2", "other"] in rows
    assert ["~+1.00%", "20.00%", "21.00%", "version2", "choose"] in rows
    at = line("other works")
    assert ["+40.00%", "20.00%", "60.00%", "version2", f"moved.c:{at + MOVED_BY}", "(was",
            f"{SOURCE.name}:{at})", "other:1"] in rows
    assert "# ... and 2 more, all within noise" in backtrail("diff", "-n1", "old", "new").stdout


def test_children_and_filters(slower):
    assert changes(diff("--children")["functions"])["main"] == (41, False)
    assert changes(diff("-S", "other")["functions"]) == {"other": (200, False)}


def test_a_function_that_is_gone_or_new(export_program):
    sampled(export_program, {MIX: (100, 10)}).write("old")
    sampled(export_program, {OTHER: (100, 10)}).write("new")
    rows = {row["function"]: row for row in diff()["functions"]}
    assert rows["mix"]["new"] is None and rows["other"]["old"] is None
    assert changes(rows.values()) == {"mix": (-100, False), "other": (100, False)}


def test_shares_ignore_the_length_of_a_run(export_program):
    sampled(export_program, {MIX: (300, 10), OTHER: (100, 10)}).write("old")
    sampled(export_program, {MIX: (900, 10), OTHER: (300, 10)}).write("new")
    assert changes(diff("--shares")["functions"]) == {"mix": (0, True), "other": (0, True)}
    assert changes(diff()["functions"]) == {"mix": (150, False), "other": (50, False)}


def test_a_coarse_recording_cannot_show_a_small_function_to_be_new(export_program):
    sampled(export_program, {MIX: (20, 10_000)}).write("old")
    sampled(export_program, {MIX: (2000, 100), OTHER: (50, 100)}).write("new")
    assert changes(diff()["functions"])["other"] == (2.5, True)


def test_equal_programs_rarely_differ(export_program):
    chance = random.Random(1)
    for number in range(7):
        draws = chance.choices([MIX, OTHER, CHOOSE], [70, 25, 5], k=1000)
        sampled(export_program, {stack: (draws.count(stack), 100) for stack in set(draws)}
                ).write(str(number))
    pairs = [(str(a), str(b)) for a in range(7) for b in range(a)]
    alarms = sum(backtrail("diff", "--fail-above", "0", *pair, check=False).returncode != 0
                 for pair in pairs)
    assert alarms <= 1


@pytest.mark.parametrize("limit, recordings, status, named", [
    ("5", ("old", "new"), 2, ["the whole", "other", "moved.c:22 in other"]),
    ("40.5%", ("old", "new"), 2, ["the whole", "other", "moved.c:22 in other"]),
    ("41", ("old", "new"), 0, []),
    ("0", ("new", "old"), 0, []),
])
def test_fail_above(slower, limit, recordings, status, named):
    result = backtrail("diff", "--by", "line", "--fail-above", limit, *recordings, check=False)
    assert result.returncode == status
    assert [row.split(": ")[1].split(" grew")[0] for row in result.stderr.splitlines()] == named


def gate(*arguments):
    result = backtrail("diff", "--fail-above", "5", *arguments, check=False)
    return "undecided" if "cannot tell" in result.stderr else result.returncode


def write_costs(program, name, mix, other, choose, **options):
    costs = {MIX: mix, OTHER: other, CHOOSE: choose}
    sampled(program, {stack: (round(samples), 100) for stack, samples in costs.items() if samples},
            **options).write(name)
    return name


@pytest.mark.parametrize("before, after, verdict", [
    ((1000, 3000, 0), (1000, 0, 500), 0),  # a faster function, of another name
    ((1000, 0, 500), (1000, 3000, 0), 2),
    ((1000, 3000, 0), (1200, 0, 3600), "undecided"),  # a new name, on a busy host
    ((1200, 400, 400), (1200, 800, 400), 2),  # a fifth of the run doubles
    ((1200, 400, 400), (1560, 1040, 520), 2),  # and on a busy host
    ((1200, 400, 400), (1020, 680, 340), 2),  # and on a calmer one
    ((1200, 400, 400), (900, 600, 300), "undecided"),  # so much calmer that the whole is faster
    ((3000, 500, 500), (900, 500, 500), 0),  # most of it has got faster
    ((1200, 400, 400), (1800, 500, 620), "undecided"),  # only the host, a little unevenly
    ((1200, 400, 400), (900, 1000, 450), 2),
    ((1200, 400, 400), (700, 800, 400), 0),  # cost has moved, and the whole is faster
    ((1200, 400, 400), (3600, 1200, 1200), 2),  # more than any host does
    ((4000, 0, 0), (5500, 0, 0), "undecided"),
])
def test_gate_tells_a_regression_from_a_busy_host(export_program, before, after, verdict):
    assert gate(write_costs(export_program, "old", *before),
                write_costs(export_program, "new", *after)) == verdict


def test_gate_takes_instructions_as_they_stand(export_program):
    instructions = Event(config=1, name="instructions")
    assert gate(*(write_costs(export_program, str(cost), cost, cost, cost, event=instructions)
                  for cost in (2000, 2400))) == 2


def test_gate_on_shares_goes_by_the_typical_function(export_program):
    slow = write_costs(export_program, "slow", 1000, 2000, 1000)
    fast = write_costs(export_program, "fast", 3000, 1500, 3000)
    assert (gate("--shares", slow, fast), gate("--shares", fast, slow)) == (0, 2)


def test_several_recordings_a_side_show_an_even_growth(export_program):
    def side(name, factors):
        return [write_costs(export_program, f"{name}{i}", *(1000 * factor,) * 3)
                for i, factor in enumerate(factors)]
    old = side("old", [1, 1.02, 0.98, 1])
    assert gate(*old, "vs", *side("steady", [1.19, 1.21, 1.2])) == 2
    assert gate(*old, "vs", *side("scattered", [1, 1.6, 1])) == "undecided"
    result = backtrail("diff", "--json", *old, "vs", "steady0", "steady1")
    total = json.loads(result.stdout)["total"]
    assert total["change_percent"] == pytest.approx(20)
    assert (total["old"]["recordings"], total["new"]["recordings"]) == (4, 2)


def test_gate_on_single_functions_is_an_option(export_program):
    result = backtrail("diff", "--fail-function-above", "5",
                       write_costs(export_program, "old", 1200, 400, 400),
                       write_costs(export_program, "new", 700, 800, 400), check=False)
    assert result.returncode == 2 and "other grew by 20.00%" in result.stderr


COUNTED = """volatile int sink;
__attribute__((noipa)) void work(int n) {
%s  for (int i = 0; i < 10; i++) sink = 1;
  for (int i = 0; i < n; i++) sink = 2;
}
int main(void) { work(%d); }
"""


def test_traces_have_no_noise_and_an_added_line_shifts_no_other():
    for side, added, trips in (("old", "", 100), ("new", "  sink = 3;\n", 101)):
        Path(side + "-source").mkdir()
        Path(side + "-source/work.c").write_text(COUNTED % (added, trips))
        run("gcc", "-g", "work.c", "-o", "work", cwd=side + "-source")
        traces.record(side + "-source/work", options=["-o", side])
    result = diff("-S", "work")
    lines = {(row["old"] and row["old"]["line"], row["new"] and row["new"]["line"]): row["noise"]
             for row in result["lines"]}
    assert lines == {(2, 2): True, (None, 3): False, (3, 4): True, (4, 5): False, (5, 6): True}
    rates = {row["old"]["line"]: (row["new"]["line"], row["taken_percent"]["noise"])
             for row in result["branches"]}
    assert rates == {3: (4, True), 4: (5, False)}


def test_the_flame_graph_colours_what_changed(slower):
    backtrail("diff", "--svg", "change.svg", "old", "new")
    backtrail("diff", "--svg", "back.svg", "new", "old")

    def boxes(name):
        return {title.text.split("\n")[0]: (title.text.split("\n")[1], rect.get("fill"))
                for title, rect, _ in ElementTree.parse(name).find("{*}g")}

    figures, colour = boxes("change.svg")["other"]
    assert figures == "20.00% to 60.00%, +40.00%" and colour.startswith("#ff")
    assert boxes("change.svg")["choose"] == ("20.00% to 21.00%, +1.00%, within noise", "#e2e2e2")
    assert boxes("back.svg")["other"][1].endswith("ff")


def test_branches_match_across_builds(export_program, moved_program):
    branched(export_program, 100, 300, mispredicted=10).write("old")
    branched(moved_program, 300, 100, mispredicted=33).write("new")
    row = diff("--by", "branch")["branches"][0]
    assert (row["function"], row["line_offset"], row["kind"]) == ("choose", 1, "cond")
    assert row["new"]["line"] == line("choose tests") + MOVED_BY
    taken, missed = row["taken_percent"], row["mispredicted_percent"]
    assert (taken["old"], taken["new"], taken["noise"]) == (25, 75, False)
    assert (missed["old"], missed["new"], missed["noise"]) == (10, 11, True)
    text = backtrail("diff", "--by", "branch", "old", "new").stdout
    assert "+50.0 25.0% 75.0% ~+1.0 10.0% 11.0% 400 400" in " ".join(text.split())


def test_a_branch_that_the_compiler_turned_round_is_no_change():
    programs = []
    for likely in 0, 1:
        Path(f"{likely}.c").write_text(SOURCE.read_text().replace(
            "value % 4 == 0", f"__builtin_expect(value % 4 == 0, {likely})"))
        run("gcc", *FLAGS, f"{likely}.c", "-o", str(likely))
        programs.append(Program(Path(str(likely)).resolve()))
    assert [each.test.mnemonic for each in programs] == ["je", "jne"]
    branched(programs[0], 100, 300).write("old")
    branched(programs[1], 300, 100).write("new")
    (row,) = [row for row in diff()["branches"] if row["kind"] == "cond"]
    assert row["turned"] and row["mispredicted_percent"] is None
    assert (row["taken_percent"]["old"], row["taken_percent"]["new"]) == (25, 25)


def test_predictions_that_were_not_recorded_are_unknown(export_program):
    branched(export_program, 10, 30).write("old")
    branched(export_program, 10, 30, flags=False).write("new")
    assert [row["mispredicted_percent"] for row in diff()["branches"]] == [None]


def test_static_namesakes_stay_apart():
    for name in "ab":
        Path(f"{name}.c").write_text(
            f"static void work(void) {{}}\nvoid {name}(void) {{ work(); }}")
    Path("main.c").write_text("int main(void) {}")
    run("gcc", "-g", "a.c", "b.c", "main.c", "-o", "twins")
    twins = Binary(Path("twins").resolve())
    for name, counts in ("old", (100, 100)), ("new", (100, 300)):
        recording = Recording()
        at = recording.load(twins)
        for caller, count in zip("ab", counts):
            address = at[twins.call(caller, "work").target]
            for _ in range(count):
                recording.sample(address)
        recording.write(name)
    assert [(row["new"]["file"], row["change_percent"]) for row in diff()["functions"]] == [
        ("b.c", 100), ("a.c", 0)]


@pytest.mark.parametrize("arguments, message", [
    (["old"], "two recordings"),
    (["old", "missing"], "missing: No such file"),
    (["old", "cycles"], "old counts cpu-clock and cycles counts cycles"),
    (["--by", "branch", "old", "new"], "record -b"),
    (["--by", "file", "old", "new"], "not function, line or branch"),
    (["--fail-above", "-1", "old", "new"], "not a percentage"),
    (["--svg", "old", "old", "new"], "is an input"),
    (["-S", "nothing", "old", "new"], "passes the filters"),
])
def test_refusals(slower, export_program, arguments, message):
    sampled(export_program, event=Event()).write("cycles")
    result = backtrail("diff", *arguments, check=False)
    assert result.returncode == 1 and message in result.stderr
