"""Branches and Walk of the web report."""
import json
import re
from pathlib import Path

from support import rates
from support.binaries import Binary
from support.exports import SOURCE, branched, data_of, large, line, sampled
from support.perfdata import Branch, Recording, branch_event
from support.programs import backtrail, run
from support.rates import ROUNDS, at
from support.reports import report


@large
def test_the_branches_are_those_of_the_command(page, export_program):
    page.show(branched(export_program, 30, 10, mispredicted=6), "view=branches")
    text = [row.split() for row in backtrail("branches", "-q").stdout.splitlines()]
    assert [row[:5] for row in page.cells("tbody tr")] == [
        [row[column] for column in (0, 1, 3, 4, 6)] for row in text]
    page.find("th:nth-child(3) button").click()
    assert page.cells("tbody tr")[0][:5] == ["40", "~75.0%", "~20.0%", "5", "cond"]
    assert re.search(r"between [\d.]+% and [\d.]+%", page.texts(".branch dd")[0])
    page.find("tbody .link").click()
    # The jump is taken 30 times in 40, and goes round the call or to it.
    target = export_program.frames(export_program.test.target)[0]
    jumps_to_call = target.line == line("choose calls")
    calls, skips = ("~75.0%", "~25.0%") if jumps_to_call else ("~25.0%", "~75.0%")
    assert page.texts(".marked .rate") == [
        f"{calls} → line {line('choose calls')}, {skips} → line {line('choose goes on')}, "
        "~20.0% mispredicted, 5 cycles"]


@large
def test_the_walk_follows_the_mouse_and_the_keys(page, export_program):
    program = export_program
    recording = Recording(branch_event())
    at = recording.load(program)
    called = [Branch(at[program.leaf_call.address], at["leaf"], True, 3)]
    if program.leaf_call.address > program.test.target > program.test.address + 8:
        called.append(Branch(at[program.test.address], at[program.test.target], True))
    called.append(Branch(at[program.choose_call.address], at["choose"], True))
    for history in 3 * [called] + [[Branch(at[program.dispatch.address], at["leaf"], True)]]:
        recording.sample(at[program.in_mix], branches=history)
    page.show(recording, "view=walk")

    def lines(branch):
        return [program.frames(end - at.base)[0].line for end in (branch.source, branch.target)]

    def pointed_at():
        """The lines where the bold arrow starts and ends, by its place on the screen."""
        return page.script("""
            return [".arrow.selected circle", ".arrow.selected polygon"].map((selector) => {
              const {right, top, height} = document.querySelector(selector).getBoundingClientRect();
              const row = document.elementFromPoint(right + 30, top + height / 2).closest(".line");
              return Number(row.querySelector(".number").textContent);
            });""")

    assert page.cells(".step", ".from, .to") == [
        [f"{SOURCE.name}:{number}" for number in lines(branch)] for branch in reversed(called)]
    assert page.texts(".step.selected .cost, .step.selected .notes") == [
        "75.00%", "3 cycles since the branch before"]
    assert pointed_at() == lines(called[0])
    page.press("UP")
    assert pointed_at() == lines(called[1])
    page.reload()
    assert pointed_at() == lines(called[1])
    page.find(".step .cost").click()
    assert pointed_at() == lines(called[-1])
    page.find(".fork").click()
    assert pointed_at()[0] == line("main dispatches") and page.texts(".step .cost") == ["25.00%"]
    page.press("LEFT")
    assert pointed_at() == lines(called[0])


def forks_of(fork):
    yield fork
    for way in fork["ways"]:
        yield from forks_of(way)


def test_the_walks_are_those_of_the_text_report_and_add_up(build):
    rates.trace(build)
    data = json.loads(data_of("-d", "known_rates"))
    rows = report("--branch-history", "-d", "known_rates", "--percent-limit", "1")
    shares = {(data["places"][walk["place"]]["line"],
               f"{100 * walk['total'] / data['walkPeriod']:.2f}%") for walk in data["walks"]}
    assert len(rows) > 5 and shares >= {
        (int(row["Source:Line"].split(":")[1]), row["Overhead"]) for row in rows}
    for fork in (fork for walk in data["walks"] for fork in forks_of(walk)):
        assert fork["ending"] + sum(way["total"] for way in fork["ways"]) <= fork["total"]


def test_a_missing_walk_has_its_real_reason(build, export_program):
    rates.trace(build, rounds=10)
    piped = backtrail("record", "-q", "-e", "branches:u", "-c1", "-d", "-o", "-",
                      build(rates.SOURCE.name, "-O1", "-g"), binary=True).stdout
    data = json.loads(data_of("-i", "-", input=piped))
    assert "pipe" in data["whyNoWalks"] and data["branches"]["rows"]
    sampled(export_program).write("plain")
    branched(export_program, 3, 1).write("branched")
    assert "--event" in json.loads(data_of("plain", "branched"))["whyNoWalks"]
    assert "record -b" in json.loads(data_of("plain"))["whyNoWalks"]


@large
def test_a_branch_without_samples_leads_to_its_line(page, export_program):
    recording = Recording(branch_event())
    loaded = recording.load(export_program)
    test = export_program.test
    recording.sample(loaded["other"], branches=[Branch(loaded[test.address], loaded[test.target])])
    page.show(recording, "view=branches")
    page.press("ENTER")
    assert page.texts(".whole-name, .marked .line .number") == ["choose", str(line("choose tests"))]
    assert "choose tests" in page.texts(".marked code")[0]


@large
def test_rates_stand_on_their_lines_each_copy_with_its_own(page, build):
    rates.trace(build)
    page.show(None, "view=branches&branchFilter=three+cond", "-d", "known_rates")
    page.press("ENTER")
    assert [re.match(r"(\S+) → line (\d+)", rate).groups() for rate in page.texts(".marked .rate")
            ] == [(share, str(at(marker))) for share, marker in [
                ("50.0%", "four tests"), ("66.7%", "four tests"), ("100.0%", "four tests"),
                ("80.0%", "all hold")]]
    page.press("/", "mostly", "ENTER")
    page.find(".listing summary .number").click()
    page.find(".inlined-body")
    (rate,) = page.texts(".inlined-body .rate")
    assert rate.startswith(f"90.0% → line {at('check holds')}, 10.0% → line {at('mostly goes on')}")
    page.named(".inlined-body .rate .link", f"line {at('check holds')}").click()
    assert page.texts(".whole-name, .marked .line .number") == ["check", str(at("check holds"))]
    assert len(page.texts(".rate")) == 2


@large
def test_branches_sort_filter_and_open(page, build):
    rates.trace(build)
    page.show(None, "view=branches", "-d", "known_rates")

    def lines():
        return [int(row["Line"].split(":")[1]) for row in page.table() if ":" in row["Line"]]

    page.named("th button", "Line").click()
    assert lines() == sorted(lines()) and lines()[0] < 10 < lines()[-1]
    page.named("th button", "Line").click()
    assert lines() == sorted(lines(), reverse=True)
    page.named("th button", "Mispredict").click()
    shares = [float(row["Mispredict"].rstrip("%*")) for row in page.table()]
    assert shares == sorted(shares, reverse=True)

    def filtered(words):
        page.press("/", "ESCAPE", "/", words, "ENTER")
        return page.table()

    assert [row["Kind"] for row in filtered("zzz")] == []
    assert page.texts(".nothing-found") == ["No branch matches."]
    (row,) = filtered("rare cond")
    assert row["Leads to"] == f"0.02% → {at('rare holds')}, 99.98% → {at('rare goes on')}"
    assert [row["Trips"] for row in filtered(f"rates.c:{at('the short loop')} -> loop")
            if row["Kind"] == "loop"] == ["4.0"]
    filtered("some_trips")
    page.find(".kinds option[value=loop]").click()
    assert page.cells(".trips") == [["75.00%", "3 trips", f"{ROUNDS * 3 // 4:,} times"],
                                    ["25.00%", "7 trips", f"{ROUNDS // 4:,} times"]]
    page.find(".kinds option[value=indirect]").click()
    page.press("ESCAPE")
    assert [row["Function"] for row in filtered("op_mul")] == ["main"]
    assert page.cells(".target", ".share, .name") == [["70.0%", "op_add"], ["20.0%", "op_mul"],
                                                      ["10.0%", "op_neg"]]
    page.find(".target:last-child .link").click()
    assert page.texts(".whole-name") == ["op_neg"]


def three_ways(path="/gone/program"):
    """Without a binary: of 200 samples at one address, 100, 50 and 40 come by three ways, 3 by rare
    ones, and 7 have no history."""
    recording = Recording(branch_event())
    recording.mmap(path, 0x10000, 0x10000)
    for source, count in [(0x11000, 100), (0x12000, 50), (0x13000, 40), (0x14000, 3), (0, 7)]:
        for _ in range(count):
            recording.sample(0x18000, branches=[Branch(source, 0x18000)] * bool(source))
    for number in range(3):
        recording.sample(0x19000 + number, branches=[Branch(0x11000, 0x19000)], period=0)
    return recording


@large
def test_the_ways_of_a_fork_add_up_and_the_keys_reach_each(page):
    page.show(three_ways(), "view=walk")
    assert page.cells(".walk select")[0][0] == "100.00%  program+0x8000"
    assert page.texts(".step .cost, .step .fork, .step .rest") == [
        "50.00%", "or program+0x2000 → program+0x8000 · 25.00%",
        "or program+0x3000 → program+0x8000 · 20.00%", "by rarer ways · 1.50%",
        "no earlier branch recorded · 3.50%"]
    for key, share in [("RIGHT", 25), ("RIGHT", 20), ("RIGHT", 50), ("LEFT", 20)]:
        page.press(key)
        assert page.texts(".step .cost") == [f"{share}.00%"]
    page.script("document.querySelector('.walk select').focus()")
    page.press("DOWN", "DOWN", "DOWN")
    assert page.texts(".sampled .place") == ["program+0x9002"]
    page.press("ESCAPE", "[")
    assert page.texts(".sampled .place") == ["program+0x9001"]
    page.press("4")
    assert sorted({row["Line"] for row in page.table()}) == ["0x1000", "0x2000", "0x3000", "0x4000"]
    assert "Source" not in page.texts("th")


@large
def test_a_small_window_has_room_for_the_walk_and_says_why_it_has_no_text(page, export_program):
    page.show(branched(export_program, 3, 1), "view=walk", "--no-source")
    page.resize(700, 500)
    assert page.find(".history").size["height"] > 250
    assert page.is_in_sight(".warning") and "without source" in page.texts(".warning")[0]
    page.find(".step.selected .from .link").click()
    assert page.texts(".marked .line .number") == [str(line("choose tests"))]


@large
def test_a_long_file_name_is_cut_and_its_line_number_is_not(page):
    source = "connection_pool_manager_of_the_database_server_and_its_replicas.c"
    Path(source).write_text("\n" * 1233 + "void leaf(void) {}\nint main() { leaf(); }\n")
    run("gcc", "-g", source, "-o", "server")
    program = Binary(Path("server").resolve())
    recording = Recording(branch_event())
    at = recording.load(program)
    call = next(each for each in program.instructions("main") if "<leaf>" in each.operands)
    recording.sample(at["leaf"], branches=[Branch(at[call.address], at["leaf"], True, 1)])
    page.show(recording, "view=walk")
    assert page.texts(".step .notes") == ["1 cycle since the branch before"]
    for key, place, line_number in [("5", ".step .from", 1235), ("5", ".step .to", 1234),
                                    ("5", ".caption .from", 1235), ("5", ".caption .to", 1234),
                                    ("4", "td.where", 1235)]:
        page.press(key)
        assert page.script("""
            const number = document.querySelector(arguments[0] + " .place > :last-child");
            const {right, y, height} = number.getBoundingClientRect();
            return document.elementFromPoint(right - 2, y + height / 2) === number &&
              number.textContent;""", place) == f":{line_number}"
