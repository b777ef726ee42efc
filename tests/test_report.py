"""`report` on recordings whose every sample is known."""
import pytest

from support.binaries import Binary
from support.perfdata import CALLCHAIN, CPU, ID, PLAIN, Event, Recording
from support.programs import FIXTURES, backtrail, run
from support.reports import by_symbol, line_of, parse_tables, report

CALLS = FIXTURES / "report_calls.c"
INLINES = FIXTURES / "report_inlines.cpp"


@pytest.fixture(scope="module")
def calls(build):
    return Binary(build(CALLS.name, "-g", "-O0", "-no-pie"))


@pytest.fixture(scope="module", params=["g++", "clang++-19"])
def inlines(build, request):
    return Binary(build(INLINES.name, "-g", "-O2", compiler=request.param))


def stack(binary, *functions):
    """The innermost function's second instruction, and the return addresses of its callers."""
    returns = [binary.call(caller, callee).end for callee, caller in zip(functions, functions[1:])]
    return [binary.instructions(functions[0])[2].address, *returns]


@pytest.fixture
def mixed(calls):
    """50% leaf via left, 25% leaf via right, 15% in right, 10% under recursion; 20 samples."""
    recording = Recording(Event(fields=PLAIN | CALLCHAIN | CPU))
    recording.load(calls)
    recording.fork(100, 101)
    recording.comm("worker", tid=101)
    for count, tid, functions in [(10, 100, ["leaf", "left", "main"]),
                                  (5, 101, ["leaf", "right", "main"]), (3, 101, ["right", "main"]),
                                  (2, 100, ["leaf", "recurse", "recurse", "recurse", "main"])]:
        chain = stack(calls, *functions)
        for _ in range(count):
            recording.sample(chain[0], chain, tid=tid, cpu=tid - 100,
                             time=(2 + len(recording.sample_times)) * 10**9)
    recording.write()


def store_of(binary, function, constant):
    return next(i.address for i in binary.instructions(function) if f"${constant:#x}" in i.operands)


@pytest.fixture
def inlined(inlines):
    recording = Recording(Event(fields=PLAIN | CALLCHAIN))
    program = recording.load(inlines)
    caller = program[inlines.call("main", "_Z5outerv").end]
    for function, constant, period in [("_Z5outerv", 0x111, 40), ("_Z5outerv", 0x222, 30),
                                       ("main", 0x333, 20), ("main", 0x444, 10)]:
        ip = program[store_of(inlines, function, constant)]
        recording.sample(ip, [ip] + [caller] * (function != "main"), period=period)
    recording.write()


def overheads(*arguments, column="Symbol"):
    return {row[column]: row.percent() for row in report("--no-children", *arguments)}


def test_a_sample_belongs_to_the_innermost_inlined_function(inlined):
    row = report("--no-children", "-s", "dso,sym,srcline", "-g", "address")[0]
    work = line_of(INLINES, "inner's work")
    assert dict(row) == {"Overhead": "40.00%", "Shared Object": "report_inlines",
                         "Symbol": "[.] shapes::inner() (inlined)",
                         "Source:Line": f"report_inlines.cpp:{work}"}
    assert row.tree.paths() == [[
        f"shapes::inner() report_inlines.cpp:{work} (inlined)",
        f"shapes::Canvas::draw() report_inlines.cpp:{line_of(INLINES, 'draw calls')} (inlined)",
        f"outer() report_inlines.cpp:{line_of(INLINES, 'outer calls')}",
        f"main report_inlines.cpp:{line_of(INLINES, 'main calls')}"]]


def test_lambdas_stay_apart(inlined):
    lambdas = {name: share for name, share in overheads().items() if "operator()" in name}
    assert sorted(lambdas.values()) == [10, 20]
    assert all(name.startswith("[.] main::") for name in lambdas)


def test_no_inline_gives_the_outer_functions(inlined):
    assert overheads("--no-inline") == {"[.] outer()": 70, "[.] main": 30}
    assert overheads("--no-inline", "--no-demangle") == {"[.] _Z5outerv": 70, "[.] main": 30}


@pytest.mark.parametrize("name", ["shapes::inner()", "shapes::inner", "inner"])
def test_filters_find_inlined_functions(inlined, name):
    assert overheads("-S", name) == {"[.] shapes::inner() (inlined)": 40}


def test_inlined_callers_count_as_children(inlined):
    rows = by_symbol(report())
    assert [(rows[name].percent("Children"), rows[name].percent("Self")) for name in
            ["main", "outer()", "shapes::Canvas::draw() (inlined)"]] == [
                (100, 0), (70, 30), (40, 0)]


def test_full_source_path(inlined):
    assert overheads("-s", "srcfile", column="Source File") == {INLINES.name: 100}
    assert overheads("-s", "srcfile", "--full-source-path", column="Source File") == {
        str(INLINES): 100}


def test_equal_labels_merge_and_different_chains_stay_apart(calls):
    recording = Recording(Event(fields=PLAIN | CALLCHAIN))
    recording.load(calls)
    work = f"report_calls.c:{line_of(CALLS, 'leaf' + chr(39))}"
    addresses = [instruction.address for instruction in calls.instructions("leaf")[2:4]]
    twice = [i.end for i in calls.instructions("right") if i.mnemonic == "call"]
    for ip, caller in zip(addresses, twice):
        recording.sample(ip, [ip, caller, calls.call("main", "right").end], period=30)
    recording.sample(addresses[0], [addresses[0], *stack(calls, "leaf", "left", "main")[1:]],
                     period=40)
    recording.write()
    (row,) = report("--no-children", "-s", "dso,sym,srcline", "-g", "address")
    (trunk,) = row.tree.children
    assert (row["Source:Line"], trunk.value, trunk.labels) == (work, None, [f"leaf {work}"])
    assert [(node.percent, node.labels) for node in trunk.children] == [
        (60, [f"right report_calls.c:{line_of(CALLS, 'right calls')}",
              f"main report_calls.c:{line_of(CALLS, 'main calls right')}"]),
        (40, [f"left report_calls.c:{line_of(CALLS, 'left calls')}",
              f"main report_calls.c:{line_of(CALLS, 'main calls left')}"])]


def test_a_frame_without_a_line_is_function_and_offset(build):
    binary = Binary(build(CALLS.name, "-O0", "-no-pie"))
    recording = Recording(Event(fields=PLAIN | CALLCHAIN))
    recording.load(binary)
    ip, caller = stack(binary, "leaf", "left")
    recording.sample(ip, [ip, caller])
    recording.write()
    (row,) = report("--no-children", "-s", "dso,srcline", "-g", "address")
    assert row.tree.paths() == [[f"leaf+{ip - binary['leaf']:#x}",
                                 f"left+{caller - binary['left']:#x}"]]


def test_an_only_chain_shows_its_percentage_unless_it_holds_the_whole_entry(calls):
    recording = Recording(Event(fields=PLAIN | CALLCHAIN))
    recording.load(calls)
    chain = stack(calls, "leaf", "left")
    recording.sample(chain[0], chain, period=3)
    recording.sample(chain[0], [], period=1)
    recording.write()
    (row,) = report("--no-children")
    assert [(node.value, node.labels) for node in row.tree.children] == [
        ("75.00%", ["leaf", "left"])]


def test_addr_merges_randomized_processes_and_ip_does_not(build):
    binary = Binary(build(CALLS.name, "-g", "-pie", "-fPIE"))
    recording = Recording()
    places = [recording.load(binary, base, pid)["leaf"]
              for pid, base in [(100, 0x550000000000), (200, 0x560000000000)]]
    recording.sample(places[0], pid=100, period=3)
    recording.sample(places[1], pid=200, period=1)
    recording.write()
    assert overheads("-s", "addr", column="Address") == {hex(binary["leaf"]): 100}
    assert overheads("-s", "ip", column="IP") == {hex(places[0]): 75, hex(places[1]): 25}


def test_children_count_recursion_once_and_put_callers_first(mixed):
    assert [(row["Symbol"][4:], row.percent("Children"), row.percent("Self"))
            for row in report("-s", "sym")] == [("main", 100, 0), ("leaf", 85, 85), ("left", 50, 0),
                                                ("right", 40, 15), ("recurse", 10, 0)]


@pytest.mark.parametrize("arguments, column, expected", [
    ("-s comm", "Command", {"program": 60, "worker": 40}),
    ("-spid", "Pid:Command", {"100:program": 60, "101:worker": 40}),
    ("--sort=tid", "Tid:Command", {"100:program": 60, "101:worker": 40}),
    ("--sor cpu", "CPU", {"000": 60, "001": 40}),
    ("-s time --time-quantum 10s", "Time", {"0.000000": 40, "10.000000": 50, "20.000000": 10}),
    ("-s parent -p ^r", "Parent symbol", {"[other]": 50, "right": 40, "recurse": 10}),
    ("-s sym -c worker", "Symbol", {"[.] leaf": 25, "[.] right": 15}),
    ("-s sym --tid 101", "Symbol", {"[.] leaf": 25, "[.] right": 15}),
    ("-s sym --tid 101 --percentage relative", "Symbol", {"[.] leaf": 62.5, "[.] right": 37.5}),
    ("-s sym --pid 100", "Symbol", {"[.] leaf": 85, "[.] right": 15}),
    ("-s sym -C 1", "Symbol", {"[.] leaf": 62.5, "[.] right": 37.5}),
    ("-s sym --time 16,19", "Symbol", {"[.] leaf": 25, "[.] right": 75}),
    ("-s sym --time 50%/1", "Symbol", {"[.] leaf": 100}),
    ("-s sym --percent-limit 20", "Symbol", {"[.] leaf": 85}),
    ("-s sym -d report_calls", "Symbol", {"[.] leaf": 85, "[.] right": 15}),
    ("-s sym -d libc.so.6", "Symbol", {}),
])
def test_keys_and_filters(mixed, arguments, column, expected):
    assert overheads(*arguments.split(), column=column) == expected


def test_fields_choose_the_columns(mixed, calls):
    offset = stack(calls, "leaf")[0] - calls["leaf"]
    assert dict(report("-F", "sample,period,symoff", "-g", "none")[0]) == {
        "Samples": "17", "Period": "17000", "Symbol Offset": f"[.] leaf+{offset:#x}"}


def test_max_stack_keeps_the_innermost_frames(mixed):
    row = report("--no-children", "-s", "dso", "--max-stack", "2")[0]
    assert sorted(row.tree.paths()) == [["leaf", "left"], ["leaf", "recurse"], ["leaf", "right"],
                                        ["right", "main"]]


def test_hierarchy_nests_the_keys(mixed):
    text = backtrail("report", "--hierarchy", "--no-children", "-gnone", "-s", "comm,sym").stdout
    rows = [line for line in text.splitlines() if "%" in line]
    assert [row.split() for row in rows] == [
        ["60.00%", "program"], ["60.00%", "[.]", "leaf"], ["40.00%", "worker"],
        ["25.00%", "[.]", "leaf"], ["15.00%", "[.]", "right"]]
    assert [row.index("%") for row in rows] == [9, 12, 9, 12, 12]


def significant_lines(text):
    """Without padding, which perf also gives to entries that it hides, and without its tip."""
    lines = [" ".join(line.split()) if "%  " in line or "#" in line else line.rstrip()
             for line in text.split("#\n# (")[0].splitlines() if "...." not in line]
    return [line for line in lines if line]


@pytest.mark.parametrize("arguments", [
    "", "--no-children", "-G --no-children", "-g callee", "-g fractal --no-children",
    "-g flat --no-children",
    "-g folded,0,caller,count --no-children", "-g graph,20,period --no-children", "-g none -n",
    "--no-children -s sym", "-s dso,sym -t ; -g none", "-w 10,10,4,4 -g none --no-children",
    "--no-children -g none -s srcline", "--stats", "--no-children -g none -c worker"])
def test_layout_equals_perfs(calls, newest_perf, arguments):
    recording = Recording(Event(fields=PLAIN | CALLCHAIN), comm="worker")
    recording.load(calls)
    for period, functions in [(500, ["leaf", "left", "main"]), (250, ["leaf", "right", "main"]),
                              (150, ["right", "main"]), (70, ["main"]),
                              (30, ["leaf", "recurse", "recurse", "main"])]:
        chain = stack(calls, *functions)
        recording.sample(chain[0], chain, period=period)
    recording.write()
    command = ["report", "--stdio", "-i", "perf.data", *arguments.split()]
    assert significant_lines(backtrail(*command).stdout) == significant_lines(
        run(newest_perf, *command).stdout)


def test_events_get_a_table_each_or_share_one_as_a_group(calls):
    recording = Recording(Event("cycles", PLAIN | ID), Event("misses", PLAIN | ID, config=3))
    recording.load(calls)
    for event, function, period in [(0, "leaf", 3), (0, "main", 1), (1, "main", 7)]:
        recording.sample(calls[function], event=event, period=period)
    recording.write()
    tables = parse_tables(backtrail("report", "-s", "sym").stdout)
    assert [[row["Overhead"] for row in rows] for rows in tables] == [["75.00%", "25.00%"],
                                                                      ["100.00%"]]
    assert [row["Overhead"].split() for row in report("-s", "sym", "--group")] == [
        ["75.00%", "0.00%"], ["25.00%", "100.00%"]]


def test_names_stay_text():
    recording = Recording(comm=b"a\x1b[2J\nb")
    recording.mmap(b"/x/\x07\xff", 0x1000, 0x1000)
    recording.sample(0x1000)
    recording.write()
    for command in ["report", "script"]:
        result = backtrail(command)
        assert "a\\x1b[2J\\x0ab" in result.stdout and "\\x07\\xff" in result.stdout
        assert not set(result.stdout + result.stderr) & set("\x1b\x07\ufffd")


@pytest.mark.parametrize("arguments, message", [
    ("--gtk", "--gtk is not supported"), ("--frobnicate", "--frobnicate is not known"),
    ("-s mem", "'mem' is not supported"), ("-g sideways", "'sideways' is no style"),
    ("-j 0", "--jobs"), ("--s", "ambiguous"), ("--percent-limit x", "not a percentage"),
    ("-i", "needs a value"), ("-b", "has no branch stacks"), ("--time 5,2", "ends before")])
def test_bad_options_are_errors(mixed, arguments, message):
    result = backtrail("report", *arguments.split(), check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr and result.stderr.count("\n") == 1
