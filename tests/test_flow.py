"""`flow`: the trees follow from the fixtures' source."""
import os
import re
import shutil
import textwrap

import pytest

from support import perfdata, traces
from support.programs import FIXTURES, backtrail, run

SOURCE = (FIXTURES / "trace_flow.c").read_text().splitlines()


def at(text):
    """The place of the one line that holds `text`."""
    number, = [number for number, line in enumerate(SOURCE, 1) if text in line]
    return f"trace_flow.c:{number}"


@pytest.fixture(params=["gcc", "clang-19"])
def program(build, request):
    return build("trace_flow.c", "-O2", "-g", "-w", compiler=request.param)


@pytest.fixture
def recorded(program):
    assert traces.record(program, check=False).returncode == 3


@pytest.fixture
def by_gcc(build):
    program = build("trace_flow.c", "-O2", "-g", "-w", "-Wl,-z,lazy")
    traces.record(program, check=False)
    return program


def flow(*options, **run_options):
    return backtrail("flow", *options, **run_options).stdout


def tree(text):
    return textwrap.dedent(text).lstrip("\n")


def names(text):
    """Without files and lines."""
    return re.sub(r" \[.*?\]|  \S+:\d+", "", text)


def test_inlined_calls_have_their_lines(recorded):
    assert flow("--from", "outer") == tree(f"""
        outer (inlined)  {at("in main")}
          inner (inlined)  {at("in outer")}
            leaf  {at("in inner")}
        """)


def test_repeats_fold(recorded):
    assert flow("--from", "loops") == tree(f"""
        loops  {at("loops(1)")}
          leaf  {at("the plain loop")}  × 1,000
          × 5
          │ other  {at("in the outer loop")}
          │ leaf  {at("the inner loop")}  × 3
        """)


def test_tail_calls_nest_and_end_together(recorded):
    assert tree("""
        first_hop
          last_hop (tail call)
            leaf (tail call)
        ping
          pong (tail call)  × 500
            ping (tail call)
        signals
        """) in "".join(line[2:] for line in names(flow("--from", "main")).splitlines(True))


def test_signal_handler_stands_where_it_interrupts(recorded):
    assert names(flow("--from", "signals")) == tree("""
        signals
          getpid
          kill
            handler (signal handler)
              other
          leaf
        """)


def test_long_jump_ends_the_calls_that_it_skips(recorded):
    assert names(flow("--from", "jumps", "--depth", "2")) == tree("""
        jumps
          _setjmp
          dive
          -- an exception or a long jump lands here
          leaf
        """)


@pytest.mark.parametrize("flags", [("-O0",), ("-O2",), ("-O2", "-static")])
def test_exception_ends_the_calls_that_it_skips(build, flags):
    text = flow("--from", "main", build("trace_throw.cpp", "-g", *flags))
    depths = {line.split()[0]: (len(line) - len(line.lstrip())) // 2 for line in text.splitlines()}
    assert [depths[name] for name in ("middle", "thrower", "cleanup", "caught", "after")] == [
        1, 2, 3, 1, 1]


def test_depth_limits_the_levels(by_gcc):
    assert names(flow("--from", "main", "--depth", "2")).split("\n  ") == [
        "main", "signal", "outer (inlined)", "loops", "first_hop", "ping", "signals", "jumps",
        "count", "classify\n"]


def test_stubs_binding_and_kernel_show_only_on_request(by_gcc):
    hidden = ("getpid@plt", "_dl_runtime_resolve", "system call")
    plain, with_plt, with_kernel = (flow("--from", "signals", *more)
                                    for more in ([], ["--plt"], ["--kernel"]))
    assert [word in plain for word in hidden] == [False, False, False]
    assert [word in with_plt for word in hidden] == [True, True, False]
    assert [word in with_kernel for word in hidden] == [False, False, True]


def test_lines_show_the_source_that_ran(by_gcc):
    assert (f"  × 7\n  │ {at('while (sink')}  while (sink < rounds) {{\n"
            f"  │ {at('sink + 1')}  sink = sink + 1;\n") in flow("--from", "count", "--lines")
    chosen = flow("--from", "classify", "--lines")
    assert "// small" in chosen and "// large" not in chosen


def test_changed_source_is_not_shown_as_what_ran():
    shutil.copy(FIXTURES / "trace_flow.c", "copy.c")
    run("clang-19", "-O1", "-g", "-w", "copy.c", "-o", "copy")
    traces.record("./copy", check=False)
    with open("copy.c", "r+") as source:
        source.write("\n" * 9)
    result = backtrail("flow", "--from", "count", "--lines")
    assert "sink" not in result.stdout and "copy.c differs" in result.stderr

    os.mkdir("moved")
    shutil.copy(FIXTURES / "trace_flow.c", "moved/copy.c")
    assert "sink = sink + 1;" in flow("--from", "count", "--lines", "--source", "moved")


def test_tail_keeps_the_last_lines_and_their_callers(by_gcc):
    assert names(flow("--from", "main", "--tail", "1")) == "main\n  …\n  classify\n    other\n"


def test_flight_recorder_shows_the_way_to_a_crash(build):
    traces.record(traces.cases(build), "crash", options=["--last", "30"], check=False)
    *_, function, end = names(flow("--tail", "5")).splitlines()
    assert function.strip() == "crash_here"
    assert end.strip().startswith("-- the thread ends here: SIGSEGV at address 0x")


def test_threads_are_apart_and_can_be_chosen(build):
    traces.record(traces.cases(build), "threads")
    text = flow("--from", "counted")
    assert sorted(re.findall(r"× (\S+)", text)) == ["10,000", "20,000", "30,000", "40,000"]
    tid, count = re.search(r"thread (\d+)\n.*× (\S+)", text).groups()
    assert re.findall(r"× (\S+)", flow("--from", "counted", "--tid", tid)) == [count]


def test_command_is_recorded_and_shown_in_one_step(by_gcc):
    os.remove("perf.data")
    result = backtrail("flow", "--from", "first_hop", "--", by_gcc, check=False)
    assert result.returncode == 3 and "last_hop" in result.stdout
    assert not os.path.exists("perf.data")
    assert "opendir" in flow("--", "ls")


def record_runs(program, *arguments):
    for name, argument in zip("ab", arguments):
        traces.record(program, argument, options=["-o", name], check=False)


@pytest.mark.parametrize("order", [("a", "b"), ("b", "a")])
def test_diff_finds_where_runs_part(program, order):
    record_runs(program, 1, 20)
    result = backtrail("flow", "--diff", *order, check=False)
    assert result.returncode == 1
    assert f"at classify  {at('number > 10')}" in result.stdout
    assert re.search(r"> +\d+ +if \(number > 10\)", result.stdout)
    assert re.search(r"\na goes on at .*\n.*// small", result.stdout)
    assert re.search(r"\nb goes on at .*\n.*// large", result.stdout)


def test_diff_of_like_runs_says_so(by_gcc):
    record_runs(by_gcc, 1, 2)
    assert "take the same" in flow("--diff", "a", "b")


def test_diff_refuses_different_builds(build, by_gcc):
    traces.record(build("trace_flow.c", "-O1", "-w"), options=["-o", "other"], check=False)
    result = backtrail("flow", "--diff", "perf.data", "other", check=False)
    assert result.returncode != 0 and "different builds" in result.stderr


@pytest.mark.parametrize("options,message", [
    (["--from", "nowhere"], "no call of nowhere"),
    (["--tid", "1"], "no branches of the threads"),
    (["--diff", "perf.data"], "two recordings"),
    (["-i", "perf.data", "ls"], "not both"),
    (["-i", "sampled.data"], "has no trace"),
    (["./missing"], "missing"),
])
def test_errors_name_their_cause(by_gcc, options, message):
    perfdata.Recording().write("sampled.data")
    result = backtrail("flow", *options, check=False)
    assert result.returncode != 0 and message in result.stderr
