"""The web report of `diff -o`."""
import json
from pathlib import Path

import pytest

from support.exports import MOVED_BY, data_in, large, line, sampled
from support.programs import backtrail

ROW = 21
BEFORE = {"main;choose;leaf;mix_[i]": (400, 1000), "main;other": (400, 1000),
          "main;choose": (200, 1000)}
AFTER = {"main;choose;leaf;mix_[i]": (900, 1000), "main;choose": (210, 1000)}


@pytest.fixture
def recorded(export_program, moved_program):
    sampled(export_program, BEFORE).write("perf.data.old")
    sampled(moved_program, AFTER).write()


def test_the_page_has_the_figures_of_the_tables(recorded):
    text = backtrail("diff", "-o", "report.html").stdout
    assert text == backtrail("diff").stdout
    data = json.loads(data_in(Path("report.html").read_text()))
    assert {data["texts"][row["name"]]: [(row[part]["before"], row[part]["after"])
                                         for part in ("self", "total")]
            for row in data["rows"]} == {
        "mix": [(40, 90), (40, 90)], "other": [(40, 0), (40, 0)], "choose": [(20, 21), (60, 111)],
        "leaf": [(0, 0), (40, 90)], "main": [(0, 0), (100, 111)]}


def test_the_listings_have_the_text_of_their_files(recorded):
    backtrail("diff", "-o", "report.html")
    rows = json.loads(data_in(Path("report.html").read_text()))["rows"]
    listings = [row["listing"] for row in rows if "listing" in row]
    assert len(listings) == 3
    for listing in listings:
        text = Path(listing["path"]).read_text().splitlines()
        assert listing["lines"] and [each["text"] for each in listing["lines"]] == [
            text[(each["numbers"][1] or each["numbers"][0]) - 1] for each in listing["lines"]]


def test_its_options(recorded):
    backtrail("diff", "-o", "report.html", "--no-source")
    assert "mix works" not in data_in(Path("report.html").read_text())
    assert ".html" in backtrail("diff", "-o", "1", check=False).stderr
    assert "-o" in backtrail("diff", "--no-source", check=False).stderr
    Path("perf.data").rename("new.html")
    assert "is an input" in backtrail("diff", "-o", "new.html", "perf.data.old", "new.html",
                                      check=False).stderr


@large
def test_before_and_after_in_each_tab(page, recorded):
    backtrail("diff", "-o", "report.html")
    page.open("report.html")
    page.click_at(page.find(".flame canvas"), 0.95, 2.5 * ROW)
    assert page.texts(".details strong, .details .name, .details .figures") == [
        "-40.00%", "other", "40.00% before · 0.00% after"]
    page.named(".details .link", "Source").click()
    assert page.cells(".line.selected")[0][:5] == ["-40.00%", "40.00%", "0.00%",
                                                   str(line("other works")), ""]
    page.press("2")
    assert [(row["Change"], row["Function"]) for row in page.table()][:3] == [
        ("+50.00%", "mix"), ("-40.00%", "otheronly before"), ("~+1.00%", "choose")]
    page.press("ENTER")
    *figures, text = page.cells(".line.selected")[0]
    assert figures == ["+50.00%", "40.00%", "90.00%", str(line("mix works")),
                       str(line("mix works") + MOVED_BY)] and "mix works" in text
