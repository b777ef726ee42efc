"""The web report: its data, and its frame, flame graph, functions and source in a browser."""
import json
import re
import shutil
from pathlib import Path

import pytest

from support import rates
from support.binaries import Binary
from support.exports import (FLAGS, SOURCE, Program, branched, clock_event, data_of, large, line,
                             sampled)
from support.perfdata import PLAIN, Event, Recording
from support.programs import backtrail, run
from support.reports import by_symbol, report

ROW = 21  # of the flame graph, in pixels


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
    page.show(sampled(export_program), "view=flame")
    assert page.texts(".details strong, .details .name") == ["100.00%", "all"]
    page.click_at(page.find(".flame canvas"), 0.7, 3.5 * ROW)
    assert page.texts(".details strong, .details .name") == ["25.00%", "leaf"]
    # Zoomed, its callee fills the width.
    page.click_at(page.find(".flame canvas"), 0.05, 4.5 * ROW)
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
    page.back()
    assert page.find(".tools .toggle").get_attribute("aria-pressed") == "false"


@large
def test_the_table_and_its_chains_read_as_the_text_report(page, export_program):
    # 1/32 is 3.125%, which printf and JavaScript round differently.
    counts = {"main;choose;leaf;mix_[i]": (20, 7), "main;leaf;mix_[i]": (11, 7),
              "main;other": (1, 7)}
    page.show(sampled(export_program, counts), "view=functions&byLine=1")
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
    assert page.texts("tbody .name")[0] == page.texts("aside h2")[0] == "main"
    page.named("tbody .name", "other").click()
    page.find(".frame .link").click()
    assert page.texts(".marked .number") == [str(line("main dispatches"))]


@large
def test_source_shows_costs_by_line_and_opens_inlined_code(page, export_program):
    page.show(sampled(export_program), "view=source")
    assert page.texts("tbody .name")[:2] == ["leaf", "mix"]
    at = line("leaf inlines")
    assert page.texts(".line:not(.heading) .number") == [str(at - 1), str(at), str(at + 1)]
    assert page.cells("summary .line") == [
        ["75.00%", "75.00%", str(at), "  mix(value);  // leaf inlines", "1 inlined"]]
    page.find(".listing summary").click()
    assert "// mix works" in page.find(".inlined-body .line code").text


@large
def test_names_and_source_stay_text(page, export_program):
    markup = "</script><img src=x onerror=alert(1)><!--"
    recording = sampled(export_program, host=markup)
    recording.comm("<img src=x>")
    recording.mmap(f"/gone/{markup}", 0x1000, 0x1000)
    recording.sample(0x1800, [0x1800])
    shutil.copy(recording.write(), "<img src=y>")
    page.show(recording, "view=source&sourceFilter=other", "<img src=y>")
    assert SOURCE.read_text().splitlines()[line("other works") - 1] in page.texts("code")
    page.press(*"0123456")
    assert page.texts("h1") == ["<img src=y>"] and markup in page.texts("dd")
    assert any(markup in sentence for sentence in page.texts(".finding h3"))
    assert page.script("return document.querySelectorAll('img').length") == 0


@large
def test_doctors_findings_are_there(page, export_program):
    page.show(sampled(export_program, path="/gone/program"), "view=doctor")
    (finding,) = json.loads(backtrail("doctor", "--json").stdout)["findings"]
    assert page.texts(".finding > p") == [finding["cure"].replace("`", "")]
    assert page.texts(".badge") == ["1"]


@large
def test_themes_and_nonsense_in_the_url(page, export_program):
    page.show(sampled(export_program), "theme=dark&zoom=999&entry=-1&src=x&view=constructor&fn=1e9"
              "&time=5-2&track=7&file=0&line=1e30&sort=-&mark=-3")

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
    assert page.texts("#details")[0].startswith("15.00%")
    page.find("#reset").click()
    assert "leaf" in page.texts("#boxes g[display=inline] text") and page.texts("#reset") == [""]


def test_functions_and_their_callers_add_up(export_program):
    recording = sampled(export_program, {"main;leaf;mix_[i]": (1, 99_910),
                                         "main;choose;leaf;mix_[i]": (1, 50)})
    recording.sample(recording.load(export_program)[export_program.in_mix], period=40)
    recording.write()
    data = json.loads(data_of())
    (callers,) = [each["callers"] for each in data["entries"]
                  if data["texts"][each["name"]] == "leaf"]
    assert (callers["total"], callers["ending"]) == (100_000, 40)
    assert [child["total"] for child in callers["children"]] == [99_910]


def test_a_recording_without_the_event_is_marked_as_left_out(export_program):
    sampled(export_program).write("a")
    sampled(export_program, event=Event("page-faults", type=1, config=2)).write("b")
    assert [each["isLeftOut"] for each in json.loads(data_of("a", "b"))["inputs"]] == [False, True]


@large
def test_what_is_small_or_unknown_has_a_row(page, export_program):
    recording = sampled(export_program, {"main;leaf;mix_[i]": (1, 99_902), "main;other": (1, 8),
                                         "main;choose;leaf;mix_[i]": (1, 50)})
    at = recording.load(export_program)
    recording.sample(at[export_program.in_mix], period=20)
    recording.sample(at[export_program.instructions("leaf")[-1].address], period=20)
    page.show(recording, "view=functions&filter=leaf")
    assert page.cells("aside .frame, aside .rest", ".share, .name") == [
        ["99.90%", "main"], ["0.05%"], ["0.04%"]]
    assert ["smaller" in page.texts("aside .rest")[0], "no caller" in page.texts("aside .rest")[1]
            ] == [True, True]
    assert page.table()[0]["Self"] == "0.02%"
    assert page.cells("tfoot tr", ".cost, .wide") == [["99.97%", "functions that do not match"],
                                                      ["0.01%", "functions under 0.01% each"]]


@large
def test_an_opened_line_has_a_row_for_itself(page, build):
    program = Binary(build(rates.SOURCE.name, "-O1", "-g"))
    addresses = [each.address for each in program.instructions("mostly")]
    depths = {len(frames): address
              for address, frames in zip(addresses, program.inline_chains(addresses))
              if frames[-1].line == rates.at("mostly inlines")}
    recording = Recording(clock_event(0))
    at = recording.load(program)
    recording.sample(at[depths[1]], period=30)
    recording.sample(at[depths[2]], period=70)
    page.show(recording, "view=source&sourceFilter=mostly")
    page.press("ENTER")
    page.find(".inlined-body")
    assert [row[0] for row in page.cells("details .line")] == ["100.00%", "30.00%", "70.00%"]
    page.press("2")
    assert "Total" not in page.texts("th") and "+ Inlined" in page.texts("th")


@large
def test_links_follow_the_function_and_not_its_name(page, namesakes):
    namesakes.record({"a": 3, "b": 7, "library": 4, "helper": 6})
    page.show(None, "view=flame&inverted=1")
    for x, name, share, path in [(0.1, "helper (libvendor.so)", "20.00%", "vendor/library.c"),
                                 (0.3, "helper (program)", "30.00%", "own/main.c"),
                                 (0.6, "work (a/util.c)", "15.00%", "a/util.c"),
                                 (0.9, "work (b/util.c)", "35.00%", "b/util.c")]:
        page.click_at(page.find(".flame canvas"), x, 1.5 * ROW)
        page.named(".details .link", "Callers").click()
        assert page.texts("aside h2, .selected td:first-child") == [share, name]
        page.named("aside button", "Flame graph").click()
        assert page.texts(".matched") == [f"{share} matched"]
        page.press("2", "ENTER")
        assert path in page.texts(".heading")[0]
        page.press("1", "ESCAPE")


@large
def test_a_search_takes_what_is_shown_and_ends_with_escape(page, export_program):
    page.show(sampled(export_program), "view=flame")
    page.press("/", "oth… ")
    assert page.texts(".matched") == ["15.00% matched"]
    page.press("ESCAPE")
    assert page.texts(".matched") == [""]
    for tab in "23":
        page.press(tab, "/", "other ")
        assert page.texts("tbody .name, .whole-name") == ["other", "other"]
        page.press("zzz")
        assert page.texts(".nothing-found") == ["No function matches “other zzz”."]
        page.press("ESCAPE")
        assert len(page.table()) == 5


@large
def test_a_filter_of_the_export_that_matches_nothing_is_the_reason_given(page, export_program):
    page.show(branched(export_program, 3, 1), "", "-S", "nosuch")
    for tab in "012345":
        page.press(tab)
        assert "passes the filters: only nosuch" in page.find("body").text


@large
def test_enter_is_the_views_once_its_keys_are_used(page, export_program):
    page.show(sampled(export_program), "view=flame")
    page.press("/", "TAB", "ENTER", "DOWN", "ENTER")
    assert page.named(".tools .toggle", "Inverted").get_attribute("aria-pressed") == "true"
    assert page.named(".tools .toggle", "Reset zoom").is_enabled()
    page.press("?")
    assert {"invert", "choose a tab"} < set(page.texts("dialog dd"))
    page.press("?")
    assert page.texts("dialog") == []


@large
def test_the_footer_keeps_its_links(page, export_program):
    page.show(sampled(export_program), "view=flame")
    page.resize(500, 600)
    page.point_at(page.find(".flame canvas"), 0.7, 3.5 * ROW).perform()
    page.wait_until(lambda: page.texts(".details .name") == ["leaf"])
    page.actions().move_to_element(page.find(".details")).perform()
    assert page.texts(".details .name, .details .link") == ["leaf", "Callers", "Source"]
    assert page.is_in_sight(".details .name") and page.is_in_sight(".details .link:last-child")


@large
def test_back_undoes_one_visible_step_and_never_the_theme(page, export_program):
    page.show(sampled(export_program), "view=functions&theme=light")
    seen = []

    def step(*keys):
        seen.append(page.texts("[aria-selected=true], tbody .name, .whole-name"))
        page.press(*keys)

    step("DOWN", "DOWN")
    page.find(".theme").click()
    page.find("tbody .selected td").click()
    step("2", "s")
    step("/", "le")
    step("ESCAPE")
    step("3")
    for expected in reversed(seen):
        page.back()
        assert page.texts("[aria-selected=true], tbody .name, .whole-name") == expected
        assert page.texts(".theme") == ["Light"]


def many_functions(count):
    """Function N has N samples' worth of cost."""
    long_name = "f" + "_with_a_long_name" * 30
    bodies = [f"void f{n}(void) {{ sink = {n}; }}" for n in range(1, count + 1)]
    Path("many.c").write_text("\n".join(
        ["volatile int sink;", *bodies, f"void {long_name}(void) {{", *["  sink++;"] * 200, "}",
         "int main(void) {}"]))
    run("gcc", "-g", "many.c", "-o", "many")
    recording = Recording(Event(fields=PLAIN))
    at = recording.load(Binary(Path("many").resolve()))
    for n in range(1, count + 1):
        recording.sample(at[f"f{n}"], period=1000 + n)
    recording.sample(at[long_name], period=5000)
    return recording, long_name


@large
def test_long_tables_listings_and_names_work_by_keyboard(page):
    recording, long_name = many_functions(400)
    page.show(recording, "view=functions")
    assert page.script("""const name = document.querySelector(".whole-name");
        return [name.textContent, name.scrollWidth <= name.clientWidth]""") == [long_name, True]
    page.press("END")
    assert page.texts(".selected .name") == ["f1"] and page.is_in_sight("tbody .selected")
    page.named("th button", "Self").click()
    assert page.texts("tbody .name")[:3] == ["f1", "f2", "f3"]
    page.press("END", "S")
    assert page.texts(".selected .name") == [long_name] and page.is_in_sight("tbody .selected")

    # A held key must not use up the changes of the URL that a browser allows.
    assert page.script("""
        let writes = 0;
        const write = history.replaceState.bind(history);
        history.replaceState = (...words) => (++writes, write(...words));
        const now = performance.now();
        performance.now = () => now;
        for (let i = 0; i < 150; ++i)
          document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "j", bubbles: true}));
        return writes;""") <= 20
    assert page.texts(".selected .name") == ["f251"]

    page.press("HOME", "ENTER", "END")
    assert page.texts(".line.selected code") == ["}"] and page.is_in_sight(".line.selected")
    page.press("]")
    assert page.texts(".whole-name") == ["f400"]


@large
def test_a_long_recording_name_leaves_the_tabs_free(page, export_program):
    name = "a_long_name_" * 15
    sampled(export_program).write(name)
    page.show(None, "", name)
    assert page.is_in_sight("#tab-summary") and page.is_in_sight("#tab-doctor")


@large
def test_the_summary_opens_first_and_leads_to_each_place(page, export_program):
    recording = sampled(export_program)
    recording.lost(5)
    page.show(recording)
    source = SOURCE.name
    assert page.cells("#hottest .lead", ".cost, .place, .name") == [
        ["75.00%", f"{source}:{line('mix works')}", "mix"],
        ["15.00%", f"{source}:{line('other works')}", "other"],
        ["10.00%", f"{source}:{line('choose tests')}", "choose"]]
    frameless, lost, few = page.texts("#doubts .lead")
    assert "lack their direct caller" in frameless
    assert "20.0%" in lost and "With 20 samples, a share may be off by 22 points" in few
    page.press("DOWN", "ENTER")
    assert page.texts("[aria-selected=true]")[0].startswith("Doctor")
    assert "With 20 samples" in page.texts(".few")[0]
    page.press("0", *["DOWN"] * 4, "ENTER")
    assert page.texts(".whole-name, .marked .number") == ["other", str(line("other works"))]
