"""`stat`: counts against construction, single-stepping and cachegrind; layouts against perf."""
import json
import platform
import re
from pathlib import Path

import pytest

from support.exports import large
from support.programs import BACKTRAIL, backtrail, need, run
from support.recorder import fake_kernel, started, unprivileged

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 only")

EXACT = "instructions,branches,conditional-branches,indirect-branches,taken-branches"


def known(build):
    return build("counts_known.S", "-nostdlib", "-static")


def paths(build):
    return build("counts_paths.cpp", "-O1", "-g", "-pthread")


def fields(text):
    return {row[2]: row for row in (line.split(",") for line in text.splitlines()) if len(row) > 5}


def counts(events, *command, **options):
    text = backtrail("stat", "--exact", "-x,", "-e", events, "--", *command, **options).stderr
    return [int(row[0]) for row in fields(text).values()]


def test_counts_of_a_known_program(build):
    # A repeated store is one instruction, as for a PMU. The loop's last trip does not jump.
    assert counts(EXACT, known(build), check=False) == [1 + 9 * 1000 + 6, 5000, 1000, 1000, 4999]


def test_without_a_pmu_the_translator_counts_and_says_what_each_figure_is(build):
    events = "instructions,branches,branch-misses,cycles,page-faults"
    result = backtrail("stat", "-e", events, known(build), check=False,
                       env=fake_kernel(build, "no-pmu"))
    assert result.returncode == 7 and not Path("perf.data").exists()
    for line in (r"9007 +instructions:u +# exact in user mode", r"5000 +branches:u +# exact",
                 r"\d +branch-misses:u +# +0\.\d %  branch_miss_rate  modelled in user mode",
                 r"<not supported> +cycles", r"\d+ +page-faults\S* +# of the translated run",
                 r"seconds time elapsed +# of the translated run"):
        assert re.search(line, result.stderr), result.stderr
    result = backtrail("stat", "-j", "-e", events, known(build), check=False,
                       env=fake_kernel(build, "no-pmu"))
    assert [json.loads(line).get("source") for line in result.stderr.splitlines()] == [
        "exact", "exact", "modelled", None, "translated-run"]


@pytest.mark.parametrize("kernel, events", [("no-pmu", []),
                                            ("pmu", ["-e", "instructions,branch-misses"])])
def test_the_program_is_not_translated_unasked_or_where_there_is_a_pmu(build, kernel, events):
    result = backtrail("stat", *events, "grep", "TracerPid", "/proc/self/status",
                       env=fake_kernel(build, kernel))
    assert result.stdout.split() == ["TracerPid:", "0"] and "exact" not in result.stderr
    assert bool(re.search(r"<not supported> +instructions", result.stderr)) == (kernel == "no-pmu")
    assert ("stat -e instructions" in result.stderr) == (kernel == "no-pmu")


def test_hardware_does_not_count_the_translators_code(build):
    result = backtrail("stat", "-x,", "-e", "cycles,instructions,taken-branches", known(build),
                       check=False, env=fake_kernel(build, "pmu"))
    assert [row[0] for row in fields(result.stderr).values()] == ["<not counted>", "9007", "4999"]


@pytest.mark.parametrize("case", ["jumps", "signals"])
def test_instructions_are_those_of_single_stepping(build, case):
    binary = build("counts_paths.cpp", "-O1", "-pthread", "-static")
    run(build("trace_stepper.c", "-O1"), "steps", binary, case, 5)
    steps = Path("steps").read_text().split()
    # Each round of a repeated instruction is a step.
    stepped = 1 + sum(one != other for one, other in zip(steps, steps[1:]))
    assert counts("instructions", binary, case, 5) == [pytest.approx(stepped, rel=0.002)]


@pytest.mark.parametrize("case, copies", [("plain", 1), ("threads", 3), ("children", 1)])
def test_threads_and_children_add_up_and_repeat(build, case, copies):
    (less, ), (more, ), (again, ) = (counts("instructions", paths(build), case, rounds)
                                     for rounds in (1000, 3000, 3000))
    assert again == pytest.approx(more, rel=0.0001)
    burnt = copies * 2000 * (201 + 601)
    assert burnt < more - less < 1.03 * burnt


def beside_cachegrind(*command):
    """Its instructions and branches, and ours."""
    log = run(need("valgrind"), "--tool=cachegrind", "--cache-sim=no", "--branch-sim=yes",
              "--vex-guest-chase=no", *command, binary=True).stderr.replace(",", "")
    theirs = [int(re.search(name + r": +(\d+)", log)[1]) for name in ("I +refs", "Branches")]
    ours = counts("instructions,conditional-branches,indirect-branches", *command, binary=True)
    return theirs, [ours[0], ours[1] + ours[2]]


@large
def test_counts_are_cachegrinds(build):
    theirs, ours = beside_cachegrind(build("branch_patterns.c", "-O2"), "ragged6", 20)
    assert ours == pytest.approx(theirs, rel=0.005)


@large
def test_cachegrind_differs_only_by_the_rounds_of_repeated_instructions():
    # It counts each as an instruction and as a branch. gzip moves its window so.
    theirs, ours = beside_cachegrind("gzip", "-1c", need("bash"))
    assert ours[0] - ours[1] == pytest.approx(theirs[0] - theirs[1], rel=0.001)


@pytest.mark.parametrize(
    "options",
    [[], ["-r", "2"], ["-x;"], ["-x,", "-r", "2"], ["-j"], ["-j", "-r", "2"], ["-o", "out"]])
def test_the_layout_is_perfs(newest_perf, options):
    def layout(tool):
        text = run(tool, "stat", "-e", "task-clock,page-faults:u", *options, "true").stderr
        text += Path("out").read_text() if "-o" in options else ""
        text = re.sub(r"started on .*", "started on", text)
        if options[:1] in (["-x;"], ["-x,"], ["-j"]):
            return re.sub(r"\d+", "0", text)
        # perf gives an error only where it is not 0.
        text = re.sub(r"(page-faults:u +?)(  \( \+-.*)?$", r"\1", text, flags=re.M)
        return re.sub(r"[ \d]*\d", lambda number: "0" * len(number[0]), text)

    assert layout(BACKTRAIL) == layout(newest_perf)


def test_the_kernels_counts_are_perfs(perf):
    command = [
        "-x,", "-e", "page-faults:u", "-r", "3", "/usr/bin/python3", "-c",
        "bytearray(b'x' * 40_000_000)"
    ]
    ours, theirs = (float(run(tool, "stat", *command).stderr.split(",")[0])
                    for tool in (BACKTRAIL, perf))
    assert ours == pytest.approx(theirs, rel=0.05)


def test_repeats_run_the_command_each_time_in_the_same_state_and_output_can_be_added_to():
    state = "grep -E '^Sig(Blk|Ign)' /proc/self/status"
    for _ in range(2):
        result = backtrail("stat", "-r", "3", "-x,", "-o", "out", "--append", "-e", "task-clock",
                           "sh", "-c", state)
        assert (result.stdout, result.stderr) == (3 * run("sh", "-c", state).stdout, "")
    assert Path("out").read_text().count("task-clock") == 2


def test_a_running_process_is_counted_until_it_ends():
    with started("/usr/bin/python3", "-c",
                 "input(); bytearray(b'x' * 40_000_000); print(flush=True); input()") as process:
        feed = f"echo > /proc/{process.pid}/fd/0; head -1 /proc/{process.pid}/fd/1"
        result = backtrail("stat", "-e", "task-clock", "-p", process.pid, "sh", "-c", feed)
        assert f"for process id '{process.pid}'" in result.stderr
        assert float(re.search(r"([\d.]+) msec", result.stderr)[1]) > 1
    with started("sleep", "0.5") as process:
        assert "seconds time elapsed" in backtrail("stat", "-p", process.pid).stderr


def test_it_needs_no_privilege(build):
    with unprivileged(known(build)) as record:
        result = run(*record[:-1], "stat", "--exact", "-e", "instructions,task-clock",
                     "./counts_known", check=False)
    assert re.search(r"9007 +instructions:u.*\n.*msec task-clock:u", result.stderr)


def test_a_program_that_the_translator_refuses_has_no_counts(build):
    result = backtrail("stat", "--exact", "-e", "instructions",
                       build("trace_cases.c", "-O1", "-g", "-w", "-pthread"), "use_gs", check=False)
    assert result.returncode == 1 and "GS register" in result.stderr
    assert "instructions:u" not in result.stderr
