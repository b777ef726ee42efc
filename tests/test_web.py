"""The web report: its data, and the page in Chromium."""
import json
import re
import shutil
from pathlib import Path

import pytest

from support.browser import Browser
from support.exports import (FLAGS, SOURCE, Program, branched, clock_event, data_of, large, line,
                             sampled)
from support.perfdata import Branch, Recording, branch_event
from support.programs import backtrail, run
from support.reports import by_symbol, report

ROW = 21  # of the flame graph, in pixels


@pytest.fixture(scope="module")
def chromium():
    browser = Browser()
    yield browser
    browser.driver.quit()


@pytest.fixture
def page(chromium):
    yield chromium
    assert chromium.complaints() == []


def show(page, recording, fragment="", *options):
    recording.write()
    backtrail("export", "-o", "report.html", *options)
    page.open("report.html", fragment)


@pytest.mark.parametrize("options", [[], ["-S", "leaf,other"], ["--no-inline"]])
def test_the_entries_are_the_text_reports(export_program, options):
    sampled(export_program).write()
    data = json.loads(data_of(*options))
    rows = by_symbol(report("-s", "dso,sym", "-g", "none", *options))
    assert {data["texts"][entry["name"]] + " (inlined)" * entry["inlined"]:
            (entry["self"] / 100, entry["total"] / 100) for entry in data["entries"]} == {
        name: (row.percent("Self"), row.percent("Children")) for name, row in rows.items()}


def test_findings_cover_every_input(export_program):
    sampled(export_program, path="/gone/program").write("a")
    lossy = sampled(export_program, path="/gone/program")
    lossy.lost(5)
    lossy.write("b")
    findings = json.loads(data_of("a", "b"))["findings"]
    assert [(each["input"], each["percent"]) for each in findings] == [("", 100), ("b", 20)]


def test_no_source_leaves_every_line_out(export_program):
    branched(export_program, 3, 1).write()
    assert "choose tests" in data_of()
    bare = data_of("--no-source")
    assert "choose tests" not in bare and json.loads(bare)["walks"]
    assert {text for file in json.loads(bare)["files"] for run in file["runs"]
            for text in run["lines"]} == {""}


@pytest.mark.parametrize("option", [["--source", "moved"], ["--prefix", "/built/here=moved"]])
def test_sources_are_found_where_the_user_says(option):
    Path("moved").mkdir()
    shutil.copy(SOURCE, "moved/program.c")
    run("gcc", *FLAGS, f"-ffile-prefix-map={Path('moved').resolve()}=/built/here", "program.c",
        "-o", "../program", cwd="moved")
    sampled(Program(Path("program").resolve())).write()
    assert "mix works" in data_of(*option) and "mix works" not in data_of()


def test_source_that_changed_since_the_build_is_not_shown():
    shutil.copy(SOURCE, "program.c")
    run("clang-19", *FLAGS, "-gdwarf-5", "program.c", "-o", "program")
    sampled(Program(Path("program").resolve())).write()
    Path("program.c").write_text("// another version\n" * 50)
    data = data_of()
    assert "// another version" not in data and json.loads(data)["files"][0]["problem"]


@large
def test_the_flame_graph_zooms_searches_and_inverts(page, export_program):
    show(page, sampled(export_program))
    assert page.texts(".details strong, .details .name") == ["100.00%", "all"]
    page.click_at(page.find("canvas"), 0.7, 3.5 * ROW)
    assert page.texts(".details strong, .details .name") == ["25.00%", "leaf"]
    # Zoomed, its callee fills the width.
    page.click_at(page.find("canvas"), 0.05, 4.5 * ROW)
    assert page.texts(".details strong, .details .name, .details .tag") == ["25.00%", "mix",
                                                                            "inlined"]
    page.press("/", "LEA", "ENTER")
    assert page.texts(".matched") == ["75.00% matched"]
    page.reload()
    assert page.texts(".matched, .details .name") == ["75.00% matched", "mix"]
    page.find(".tools .toggle").click()
    page.press("DOWN")
    assert page.texts(".details strong, .details .name") == ["75.00%", "mix"]
    page.press("DOWN", "DOWN")
    assert page.texts(".details strong, .details .name") == ["50.00%", "choose"]
    page.driver.back()
    assert page.find(".tools .toggle").get_attribute("aria-pressed") == "false"


@large
def test_the_table_and_its_chains_read_as_the_text_report(page, export_program):
    # 1/32 is 3.125%, which printf and JavaScript round differently.
    counts = {"main;choose;leaf;mix_[i]": (20, 7), "main;leaf;mix_[i]": (11, 7),
              "main;other": (1, 7)}
    show(page, sampled(export_program, counts), "view=functions&byLine=1")
    rows = by_symbol(report("-n", "-s", "dso,sym", "-g", "graph,0.1,callee,address"))
    assert sorted(page.cells("tbody tr", ".figure, .name, .object")) == sorted(
        [row["Self"], row["Children"], row["Samples"], name.removesuffix(" (inlined)"),
         row["Shared Object"]] for name, row in rows.items())
    trunk = rows["mix (inlined)"].tree.children[0]
    assert [f"{name} {place}" for name, place in page.cells(".frame", ".name, .place")] == [
        label.removesuffix(" (inlined)") for node in trunk.walk() for label in node.labels]
    assert page.texts(".forks .share:not(:empty)") == [node.value for node in trunk.children]
    page.find("aside .toggle").click()
    assert page.cells(".frame", ".share, .name")[0] == [rows["mix (inlined)"]["Children"], "leaf"]

    page.press("DOWN")
    page.reload()
    assert page.texts("aside h2") == ["other"]
    page.find("th:nth-child(2) button").click()
    assert page.texts("tbody .name")[0] == "main"
    page.find(".frame .link").click()
    assert page.texts(".marked .number") == [str(line("main dispatches"))]


@large
def test_source_shows_costs_by_line_and_opens_inlined_code(page, export_program):
    show(page, sampled(export_program), "view=source")
    assert page.texts(".item .name")[:2] == ["leaf", "mix"]
    at = line("leaf inlines")
    assert page.texts(".lines .number") == [str(at - 1), str(at), str(at + 1)]
    assert page.cells("summary .line") == [
        ["75.00%", "75.00%", str(at), "  mix(value);  // leaf inlines", "1 inlined"]]
    page.find(".listing summary").click()
    assert "// mix works" in page.find(".inlined-body .line code").text


@large
def test_the_branches_are_those_of_the_command(page, export_program):
    show(page, branched(export_program, 30, 10, mispredicted=6), "view=branches")
    text = [row.split() for row in backtrail("branches", "-q").stdout.splitlines()]
    assert [row[:5] for row in page.cells("tbody tr")] == [
        [row[column] for column in (0, 1, 3, 4, 6)] for row in text]
    page.find("th:nth-child(3) button").click()
    assert page.cells("tbody tr")[0][:5] == ["40", "~75.0%", "~20.0%", "5", "cond"]
    page.find("tbody .link").click()
    assert re.fullmatch(r"~75.0% → \d+, ~20.0% mispredicted", page.texts(".marked .rate")[0])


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
    show(page, recording, "view=walk")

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
    assert page.texts(".step.selected .cost, .step.selected .notes") == ["75.00%", "cycles:3"]
    assert pointed_at() == lines(called[0])
    page.press("UP")
    assert pointed_at() == lines(called[1])
    page.reload()
    assert pointed_at() == lines(called[1])
    page.find(".step").click()
    assert pointed_at() == lines(called[-1])
    page.find(".fork").click()
    assert pointed_at()[0] == line("main dispatches") and page.texts(".step .cost") == ["25.00%"]
    page.press("LEFT")
    assert pointed_at() == lines(called[0])


@large
def test_names_and_source_stay_text(page, export_program):
    markup = "</script><img src=x onerror=alert(1)><!--"
    recording = sampled(export_program, host=markup)
    recording.comm("<img src=x>")
    recording.mmap(f"/gone/{markup}", 0x1000, 0x1000)
    recording.sample(0x1800, [0x1800])
    shutil.copy(recording.write(), "<img src=y>")
    show(page, recording, "view=source&sourceFilter=other", "<img src=y>")
    page.find(".item:not([hidden])").click()
    assert SOURCE.read_text().splitlines()[line("other works") - 1] in page.texts("code")
    page.press(*"123456")
    assert page.texts("h1") == ["<img src=y>"] and markup in page.texts("dd")
    assert any(markup in sentence for sentence in page.texts(".finding h3"))
    assert page.script("return document.querySelectorAll('img').length") == 0


@large
def test_doctors_findings_are_there(page, export_program):
    show(page, sampled(export_program, path="/gone/program"), "view=doctor")
    (finding,) = json.loads(backtrail("doctor", "--json").stdout)["findings"]
    assert page.texts(".finding > p") == [finding["cure"]] and page.texts(".badge") == ["1"]


@large
def test_themes_and_nonsense_in_the_url(page, export_program):
    show(page, sampled(export_program), "theme=dark&zoom=999&entry=-1&source=x&view=constructor")

    def brightness():
        colour = page.find("body").value_of_css_property("background-color")
        return int(re.search(r"\d+", colour)[0])

    assert brightness() < 50
    page.press(*"654321")
    page.find(".theme").click()
    page.reload()
    assert brightness() > 200 and page.texts(".details .name") == ["all"]


@large
def test_the_svg_zooms_in_a_browser(page, export_program):
    sampled(export_program, event=clock_event()).write()
    backtrail("export", "-o", "flame.svg")
    page.open("flame.svg", ready="#boxes")
    page.find("#boxes g:last-child rect").click()
    assert page.texts("#boxes g[display=inline] text") == ["all", "program", "main", "other"]
    assert page.find("#boxes g:last-child rect").get_attribute("width") == "1180"
