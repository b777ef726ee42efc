"""The terminal UI, and the defaults for a terminal, in tmux."""
import os
import platform
import re
import shutil
import signal
from pathlib import Path

import pytest

from support import exports, rates, traces
from support.binaries import Binary
from support.perfdata import CALLCHAIN, ID, PLAIN, Event, Recording
from support.programs import BACKTRAIL, backtrail, run
from support.recorder import SOFTWARE, calls
from support.reports import report
from support.terminal import Terminal
from support.views import HEADER, NAMES, SHAPES, at, record_branches, record_shapes, store

READY = "q quit"
RESTORED = "010"


@pytest.fixture(scope="module")
def plain(build):
    return Binary(build(SHAPES.name, "-g", "-O0"))


@pytest.fixture
def start():
    terminals = []

    def started(*arguments, size=(80, 24), until="? keys", **environment):
        terminals.append(Terminal([BACKTRAIL, *arguments], *size, **environment))
        terminals[-1].wait_for(until)
        return terminals[-1]

    yield started
    for terminal in terminals:
        terminal.close()


@pytest.fixture
def recorded(plain):
    record_shapes(plain)[0].write()


def shown_rows(screen):
    """Each row without its sign, and with single blanks."""
    return [" ".join(row.strip().lstrip("+-").split()) for row in screen.splitlines()[2:-2]
            if row.strip()]


def printed_rows(*options):
    rows = []
    for row in report("--fold-recursion", *options):
        rows.append(" ".join(" ".join(row.values()).split()))
        for node in row.tree.walk():
            rows += [f"{node.value} {label}" if node.value and index == 0 else label
                     for index, label in enumerate(node.labels)]
    return rows


def selected(terminal):
    """The rows in inverse, below the title."""
    return [row.strip() for row in terminal.styled_rows(7)[1:] if row.strip()]


def expands_to(terminal, expected):
    assert len(expected) > 1
    terminal.press("E", until=lambda screen: shown_rows(screen) == expected)


@pytest.mark.parametrize("options", [
    [], ["--no-children", "-s", "sym,srcline", "-g", "address"],
    ["-g", "fractal,callee", "-s", "sym"], ["-g", "graph,22,count", "-n"],
    ["--mine", HEADER, "--line-numbers=both", "-g", "address"]])
def test_all_expanded_is_the_text_report(start, recorded, options):
    expands_to(start("report", *options, size=(200, 200)), printed_rows(*options))


@pytest.mark.parametrize("options", [["--branch-history"], ["--branch-history", "-G"], ["-b"]])
def test_branch_notes_are_those_of_the_text_report(start, plain, options):
    record_branches(plain)[0].write()
    expected = printed_rows(*options)
    assert options == ["-b"] or any("predicted:60.0%, cycles:7" in row for row in expected)
    expands_to(start("report", *options, size=(200, 100)), expected)


def test_settings_change_without_the_file(start, recorded):
    shutil.copy("perf.data", "shown.data")
    terminal = start("report", "-i", "shown.data", size=(200, 200))
    os.unlink("shown.data")
    options = []
    for keys, more in [(["o"], ["-g", "callee"]), (["u"], ["--no-children"]),
                       (["s", "tid,srcline", "Enter"], ["-s", "tid,srcline"]),
                       (["S"], ["-g", "address"]), (["#"], ["--line-numbers=relative"]),
                       (["I"], ["--no-inline"]), (["R"], ["--no-fold-recursion"]),
                       (["L", "21", "Enter"], ["--percent-limit=21"])]:
        options += more
        terminal.press(*keys)
        expands_to(terminal, printed_rows(*options))
    before = shown_rows(terminal.screen())
    assert shown_rows(terminal.press("s", "nonsense", "Enter", until="is not supported")) == before


def test_kinds_of_report_change_in_place(start, plain):
    record_branches(plain)[0].write()
    terminal = start("report", size=(200, 100))
    for options in (["--branch-history"], ["--no-branch-stack"], ["-b"]):
        terminal.press("b")
        expands_to(terminal, printed_rows(*options))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 only")
def test_software_stacks_open_on_time(start, build):
    backtrail("record", *SOFTWARE, calls(build))
    assert " samples of task-clock" in "".join(start("report").screen())


def test_events_change_in_place(start, plain):
    recording = Recording(Event(fields=PLAIN | ID), Event("faults", PLAIN | ID))
    program = recording.load(plain)
    recording.sample(program["work"])
    recording.sample(program["main"], event=1)
    recording.write()
    terminal = start("report", until="[.] work")
    assert "[.] work" not in terminal.press("Tab", until="of faults")


def test_keys_and_the_mouse(start, recorded):
    terminal = start("report", "--no-children")
    closed = shown_rows(terminal.screen())
    opened = shown_rows(terminal.press("Enter", until="+ 30.00% work"))
    assert len(opened) > len(closed)
    terminal.press("+", until=lambda screen: shown_rows(screen) == closed)
    for keys, symbol in [(["j"], "work"), (["G"], "work"), (["k"], "middle"), (["g"], "inner")]:
        terminal.press(*keys, until=lambda _: f"[.] {symbol}" in selected(terminal)[0])
    terminal.mouse(0, 30, 3)
    terminal.wait_for(lambda _: "25.00%" in selected(terminal)[0])
    terminal.mouse(0, 30, 3)
    terminal.wait_for("recursion:3-5")
    terminal.mouse(64, 30, 3)
    terminal.wait_for(lambda _: "45.00%" in selected(terminal)[0])

    assert shown_rows(terminal.press("C", "j", "t", until="thread: worker")) == [closed[1]]
    assert shown_rows(terminal.press("t", "/", "midd", "Enter", until="with: midd")) == [closed[2]]
    terminal.press("d", until="binary: views_shapes")
    terminal.press("?", until="Walk the selected chain")
    terminal.press("q", "q", until="[ended 0, same modes]")
    assert terminal.flags() == RESTORED


def test_annotation(start, recorded):
    terminal = start("report", "--no-children")
    terminal.press("j", "a", until="work in views_shapes: 85.00%")
    assert "0x555" in selected(terminal)[0]
    terminal.press("H", "Enter", until=f"20.00%     {at('0x222')}   sink = 0x222")
    terminal.press("j", "Enter", until="middle in views_shapes: 65.00%")
    terminal.press("s", until="$0x222")
    terminal.press("q", "q", until=READY)


def arrow(terminal):
    """The rows at the tail and at the head of the bright arrow, and all of the arrow's rows."""
    all_rows = zip(terminal.styled_rows(36), terminal.screen().split("\n"))
    rows = [(bright, row) for bright, row in all_rows if re.search("[┌└│]", bright)]
    ends = sorted((("►" in bright), row) for bright, row in rows if re.search("[┌└]", bright))
    return ends[0][1], ends[1][1], "\n".join(row for _, row in rows)


@pytest.mark.parametrize("size", [(80, 24), (140, 30)])
def test_walking_calls_through_files_and_inlines(start, recorded, size):
    terminal = start("report", "-S", "main", size=size)
    terminal.press("w", until="1/4")
    assert selected(terminal)[0].endswith("main")
    for step, (tail, head, note) in enumerate([
            ("sink = work(argc)", "int work(int n)", "(call)"),
            ("middle(i);", "void middle(", "(inlined call)"),
            ("inner(n);", "void inner(", "(inlined call)")], 1):
        shown = arrow(terminal)
        assert tail in shown[0] and head in shown[1] and note in shown[2]
        assert any(tail in row for row in selected(terminal))
        assert any("►" in row for row in terminal.styled_rows(2)) == (step > 1)
        terminal.press("Down", until=f"{step + 1}/4")
    assert any("0x333" in row for row in selected(terminal))
    assert "views_shapes.h  inner (inlined in middle)" in terminal.screen()

    terminal.press("Right", until="2/3")
    assert "inner(n);" in arrow(terminal)[0]
    terminal.press("Up", until="1/3")
    assert "middle(argc)" in arrow(terminal)[0]


def test_walking_a_branch_history(start, plain):
    recording, skip = record_branches(plain)
    recording.write()
    reached = SHAPES.read_text().splitlines()[plain.frames(skip.target)[0].line - 1]
    terminal = start("report", "--branch-history", size=(160, 40))
    terminal.press("w", until="newest first")
    terminal.press("Right", until="predicted:60.0%")
    for step in (1, 2):
        tail, head, whole = arrow(terminal)
        assert "the test" in tail and reached in head
        assert "(conditional, predicted:60.0%, cycles:7)" in whole
        assert any((reached if step == 1 else "the test") in row for row in selected(terminal))
        terminal.press("Down", until=f" {step + 1}/")
    terminal.press(*["Down"] * 4, until=" 7/")
    tail, head, whole = arrow(terminal)
    assert "first call of work" in tail and f"{at('work begins') + 1}  {{" in head
    assert "(call, cycles:3)" in whole


def test_walking_a_full_trace(start, plain):
    traces.record(plain.path, check=False)
    terminal = start("report", "-S", "recurse", size=(140, 40))
    terminal.press("w", until="The trace of")
    for tail, head, kind in [("calls recurse", "int recurse(", "(call)"),
                             ("calls work", "calls itself", "(conditional)"),
                             ("calls itself", "int recurse(", "(call)"),
                             ("calls work", f"{at('work begins') + 1}  {{", "(call)")]:
        shown = arrow(terminal)
        assert tail in shown[0] and head in shown[1] and kind in shown[2]
        step = int(terminal.screen().split("/")[0])
        terminal.press("Down", "Down", until=f" {step + 2}/")
    # This is the second call of work, which jumps to its loop's test as the first one did.
    terminal.press("Left", until=lambda screen: int(screen.split("/")[0]) < step)
    terminal.press("Left", until="the first time")
    terminal.press("a", until="taken:")


def test_without_source_it_walks_instructions(start):
    for file in (SHAPES, HEADER):
        shutil.copy(file, ".")
    run("gcc", "-g", SHAPES.name)
    os.unlink(SHAPES.name)
    binary = Binary(Path("a.out").resolve())
    record_shapes(binary)[0].write()
    terminal = start("report", "-S", "main")
    terminal.press("w", until="views_shapes.c was not found")
    tail, head, _ = arrow(terminal)
    assert f"{binary.call('main', 'work').address:x}: call" in tail
    assert f"{binary['work']:x}: push" in head


def test_resizing_down_to_nothing(start, recorded):
    terminal = start("report")
    for keys, text in [(["E"], "Children"), (["w"], "1/4"), (["a"], "Source"), (["?"], "Keys")]:
        terminal.press(*keys, until=text)
        for width, height in [(2, 2), (9, 4)]:
            terminal.resize(width, height)
            terminal.press("j", "k")
        terminal.resize(120, 30)
        terminal.wait_for(lambda screen: text in screen and "q " in screen.splitlines()[29])


def test_a_resize_mends_the_scrolling_region(start, recorded):
    terminal = start("report")
    with open(terminal.tmux("display", "-p", "#{pane_tty}").strip(), "w") as tty:
        tty.write("\x1b[1;10r")
    last_row = ["display", "-p", "#{scroll_region_lower}"]
    terminal.wait_for(lambda _: terminal.tmux(*last_row) == "9\n")
    os.kill(int(Path("pid").read_text()), signal.SIGWINCH)
    terminal.wait_for(lambda _: terminal.tmux(*last_row) == "23\n")


def test_no_colour_and_no_utf8(start, recorded):
    colours = r"\x1b\[(\d+;)*3[0-8]"
    assert re.search(colours, start("report").screen(styled=True))
    terminal = start("report", NO_COLOR="1", LC_ALL="C")
    screen = terminal.press("w", until="1/4")
    assert screen.isascii() and re.search(r"[,`]-+> ", screen)
    assert not re.search(colours, terminal.screen(styled=True))


@pytest.mark.parametrize("locale, accent", [("C.UTF-8", "é 漢"), ("C", r"\u00e9 \u6f22")])
def test_control_characters_stay_text(start, locale, accent):
    Path("a.c").write_text("int main(void) { /* \x1b[2J é 漢 */\n}\n")
    run("gcc", "-g", "a.c")
    recording = Recording(comm="a\x1b]0;x\x07")
    recording.sample(recording.load(Binary(Path("a.out").resolve()))["main"])
    recording.write()
    terminal = start("report", until=r"a\x1b]0;x\x07", LC_ALL=locale)
    terminal.press("a", until=rf"/* \x1b[2J {accent} */")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGABRT])
def test_a_signal_restores_the_terminal(start, recorded, number):
    terminal = start("report")
    assert terminal.flags() == "101"
    os.kill(int(Path("pid").read_text()), number)
    terminal.wait_for(f"[ended {128 + number}, same modes]")
    assert terminal.flags() == RESTORED


def test_q_works_while_loading(start):
    os.mkfifo("perf.data")
    never_written = os.open("perf.data", os.O_RDWR)
    terminal = start("report", until="Opening the recording")
    terminal.press("q", until="[ended 0, same modes]")
    os.close(never_written)


def test_an_error_shows_after_the_terminal_is_restored(start):
    terminal = start("report", until="[ended 1, same modes]")
    assert "backtrail: perf.data" in terminal.screen() and terminal.flags() == RESTORED


def test_text_on_a_terminal_is_for_reading(start, build):
    binary = Binary(build(NAMES.name, "-g", "-O2"))
    recording = Recording(Event(fields=PLAIN | CALLCHAIN))
    count = next(symbol for symbol in binary.symbols if "5count" in symbol)
    recording.sample(recording.load(binary)[store(binary, count, 0x111)])
    recording.write()
    short, whole = "[.] shapes::count(...)", "shapes::count(std::map<std::__cxx11::basic_string<"

    terminal = start("report", "--stdio", until="[ended 0", PAGER="tee paged")
    assert short in terminal.screen() and "100.00%" in "".join(terminal.styled_rows(31))
    assert short in Path("paged").read_text()
    start("report", "--stdio", until=short, PAGER="no-such-pager")
    start("report", "--stdio", "--full-names", "-s", "sym", until=whole)
    assert whole in start("report", until=short).screen().splitlines()[-2]
    piped = run(BACKTRAIL, "report").stdout
    assert whole in piped and "\x1b" not in piped


@pytest.mark.parametrize("keys", ["srcline,sym", "dso,srcline,sym", "comm,dso,sym,srcline"])
def test_a_narrow_screen_cuts_names_and_keeps_line_numbers(start, keys):
    name = "acquire_connection_from_the_shared_pool"
    source = "connection_pool_manager_of_the_database_server.c"
    Path(source).write_text(f"#line 1234\nint {name}(int x) {{ return x * x; }}\nint main() {{}}")
    run("gcc", "-g", source, "-o", "database_server")
    recording = Recording()
    recording.sample(recording.load(Binary(Path("database_server").resolve()))[name])
    recording.write()
    terminal = start("report")
    screen = terminal.press("s", keys, "Enter", until="Source:Line")
    assert re.search(r"100.00%.* connec\w*>:1234\b", screen)
    # The row above the keys has what was cut, and scrolls if it is too long itself.
    if keys.startswith("comm"):
        screen = terminal.press(*["Right"] * 5, until=f"{source}:1234")
    assert f"{source}:1234" in screen


def test_a_small_screen_is_the_text_report_after_each_sort(start, recorded):
    terminal = start("report", "-g", "none")
    for keys in "srcline", "sym", "dso", "sym,srcline":
        expected = printed_rows("-g", "none", "-s", keys)[:20]
        terminal.press("s", keys, "Enter", until=lambda screen: shown_rows(screen) == expected)


def test_the_branches_and_the_summary_lead_to_their_lines(start, build):
    rates.trace(build)
    terminal = start("report", "-d", "known_rates", size=(200, 60))
    screen = terminal.press("B", until="Branches by executions (* modelled)")
    printed = [" ".join(row.split()) for row in
               backtrail("branches", "-d", "known_rates").stdout.splitlines() if row[0] != "#"]
    assert shown_rows(screen)[:8] == printed[:8]
    assert f"3 trips {rates.ROUNDS * 3 // 4} times, 7 trips {rates.ROUNDS // 4} times" in screen
    terminal.press("Enter", until="Source")
    assert "the short loop" in selected(terminal)[0]
    terminal.press("q", "s", until="Branches by mispredicts")

    screen = terminal.press("q", "O", until="Branches to fix")
    hottest = report("--no-children", "-F", "overhead,srcline", "-d", "known_rates")[0]
    share, place = hottest.values()
    assert selected(terminal)[0].split()[:2] == [share, place]
    terminal.press("Enter", until="Source")
    assert place.split(":")[1] in selected(terminal)[0].split()


def test_the_summary_has_the_waits(start, export_program):
    exports.waiting(export_program).write()
    screen = start("report").press("O", until="Longest waits")
    assert re.search(rf"4.000 s +{exports.SOURCE.name}:{exports.line('mix works')} +mix", screen)
