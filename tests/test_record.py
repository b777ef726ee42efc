"""`backtrail record` with the kernel's own sampling. perf reads the files."""
import os
import re
import resource
import shutil
import signal
from pathlib import Path

import pytest

from support.programs import run
from support.recorder import (SOFTWARE, behaviour, call_chains, calls, fake_kernel, record,
                              recording, samples_written, script, started, symbols, unprivileged,
                              wait_for_samples, wait_until, thread_states)

CLOCK = ("-e", "cpu-clock:u")
both_recorders = pytest.mark.parametrize("kind", [CLOCK, SOFTWARE], ids=["clock", "software"])


@pytest.fixture(params=["perf", "newest_perf"])
def any_perf(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("flags", [(), ("-z",), ("-z9", "--call-graph", "dwarf"), SOFTWARE])
@pytest.mark.parametrize("piped", [False, True])
def test_perf_reads_every_sample(build, any_perf, flags, piped):
    result = record(*flags, "-F", 1000, "-m", "4M", "-o", "-" if piped else "perf.data",
                    calls(build), 20, binary=True)
    source = {"input": result.stdout} if piped else {}
    read = run(any_perf, "script", "-G", "-F", "comm,ip,sym", "-i", "-" if piped else "perf.data",
               **source)
    lines = [line.split() for line in read.stdout.splitlines()]
    assert len(lines) == samples_written(result.stderr) > 5
    assert ["record_calls", "leaf"] in [[words[0], words[-1]] for words in lines]
    assert read.stderr == ""


@pytest.mark.parametrize("method", ["fp", "dwarf", "dwarf,1024"])
def test_call_chains(build, perf, method):
    flags = ["-O0"] if method == "fp" else ["-fomit-frame-pointer"]
    record(*CLOCK, "--call-graph", method, calls(build, *flags))
    assert ["leaf", "middle", "outer", "main"] in [chain[:4] for chain in call_chains(perf)]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs to sample the kernel")
def test_kernel_functions_have_names(any_perf):
    record("-e", "cpu-clock:k", "dd", "if=/dev/zero", "of=/dev/null", "count=100000")
    addresses = {}
    for line in Path("/proc/kallsyms").read_text().splitlines():
        addresses.setdefault(line.split()[2], []).append(int(line.split()[0], 16))
    named = [words for words in script(any_perf, "ip,sym,symoff") if "+" in words[1]]
    assert len(named) > 10
    for ip, place in named:
        name, offset = place.split("+")
        assert int(ip, 16) - int(offset, 16) in addresses[name]


def test_several_events_with_periods_and_addresses(build, perf):
    result = record("-e", "faults/period=100/u,cpu-clock/name=time/", "-d", behaviour(build),
                    "touch_pages")
    start = int(result.stdout.split()[0], 16)
    rows = script(perf, "event,addr")
    assert {event for event, _ in rows} == {"faults/period=100/u:", "time:"}
    inside = [row for row in rows if 0 <= int(row[1], 16) - start < 20000 * 4096]
    assert abs(len(inside) - 200) <= os.cpu_count()  # each CPU counts for itself


def test_threads_children_and_exec_are_followed(build, perf):
    record(*CLOCK, behaviour(build), "family")
    assert {"work_in_thread", "work_in_child", "work_after_exec"} <= set(symbols(perf))
    record(*CLOCK, "-i", "sh", "-c", f"{calls(build)}; true")
    assert "leaf" not in symbols(perf)


@both_recorders
def test_attaching_to_a_process_or_one_thread(build, perf, kind):
    with started(behaviour(build), "serve") as server:
        server.stdout.readline()
        workers = set(os.listdir(f"/proc/{server.pid}/task")) - {str(server.pid)}
        for flags, expected in [(("-p", server.pid), workers),
                                (("-t", min(workers)), {min(workers)})]:
            record(*kind, *flags, "sleep", "0.4")
            rows = script(perf, "comm,tid,ip,sym")
            assert {row[1] for row in rows} == expected
            assert ("record_behaviou", "work_in_thread") in {(row[0], row[3]) for row in rows}


@both_recorders
def test_recording_ends_with_the_attached_process(build, kind):
    with started(behaviour(build), "serve") as server:
        server.stdout.readline()
        with recording(*kind, "-p", server.pid) as recorder:
            wait_for_samples()
            server.stdin.close()
            assert recorder.wait(60) == 0
            assert server.wait(60) == 0


@both_recorders
def test_streams_and_status_are_the_programs(kind):
    result = record("-q", *kind, "sh", "-c", "cat; echo e >&2; exit 7", input=b"in", check=False)
    assert (result.returncode, result.stdout, result.stderr) == (7, "in", "e\n")
    assert record(*kind, "sh", "-c", "kill -TERM $$", check=False).returncode == 128 + 15
    for probe in [("ls", "/proc/self/fd"), ("grep", "-E", "SigBlk|SigIgn", "/proc/self/status")]:
        assert record(*kind, *probe).stdout == run(*probe).stdout


def test_program_output_stays_out_of_a_piped_recording():
    result = record("-q", "-o", "-", "echo", "hello", binary=True)
    assert result.stdout.startswith(b"PERFILE2") and result.stderr == "hello\n"


def test_existing_file_becomes_old_only_if_recording_starts():
    Path("perf.data").write_text("precious")
    for arguments in [("no-such-program",), ("-e", "nonsense", "true"), (*SOFTWARE, "-d", "true")]:
        assert record(*arguments, check=False).returncode == 1
        assert Path("perf.data").read_text() == "precious"
    record("true")
    assert Path("perf.data.old").read_text() == "precious"
    assert os.stat("perf.data").st_mode & 0o777 == 0o600


@both_recorders
@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_interrupt_finishes_the_file(build, perf, kind, kill):
    with recording(*kind, calls(build), 10000) as recorder:
        wait_for_samples()
        kill(recorder.pid, signal.SIGINT)
        assert recorder.wait(60) == 128 + signal.SIGINT
        assert samples_written(recorder.stderr.read()) == len(symbols(perf))
    assert str(calls(build)) in run(perf, "buildid-list").stdout


@both_recorders
def test_file_is_readable_after_kill(build, any_perf, kind):
    with recording(*kind, calls(build), 10000) as recorder:
        wait_for_samples()
        recorder.kill()
    assert "leaf" in symbols(any_perf)


@both_recorders
def test_file_is_readable_after_the_disk_fills(build, perf, kind):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300000, 300000))

    dense = ("-F", 10000, "-g") if kind == CLOCK else ()
    with recording(*kind, *dense, behaviour(build), "serve", preexec_fn=limit) as recorder:
        assert "File too large. The recording ends here" in recorder.stderr.readline()
        output, _ = recorder.communicate("\n", timeout=60)
        assert len(output.splitlines()) == 2  # it still answers
        assert recorder.returncode == 1
    assert "work_in_thread" in symbols(perf)
    assert "# cmdline" in run(perf, "report", "--header-only").stdout


def test_lost_samples_are_counted(build, perf):
    with recording("-e", "faults:u", "-c", 1, "-m", 1, behaviour(build), "touch_pages") as recorder:
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGSTOP)
        wait_until(lambda: set(thread_states(recorder.pid)) == {"T"})
        recorder.stdin.close()
        assert recorder.stdout.readline() == "touched\n"
        recorder.send_signal(signal.SIGCONT)
        stderr = recorder.stderr.read()
    lost = int(re.search(r"lost (\d+) of", stderr)[1])
    assert 20000 <= lost + samples_written(stderr) < 20300
    events = run(perf, "script", "--show-lost-events").stdout
    assert sum(map(int, re.findall(r"PERF_RECORD_LOST lost (\d+)", events))) == lost


def test_report_works_after_a_rebuild(build, any_perf):
    shutil.copy(calls(build), "program")
    record(*CLOCK, "./program")
    Path("program").write_bytes(behaviour(build).read_bytes())  # in place, as cp does it
    assert "leaf" in symbols(any_perf)


def test_only_binaries_with_samples_are_listed(build, perf):
    # Without start files the library has no _init or _fini, so none of its code ever runs.
    idle = build("names_other.c", "-shared", "-fPIC", "-nostdlib", "-Wl,--build-id")
    program = calls(build, "-Wl,--no-as-needed", idle)
    record(*CLOCK, "-N", program)
    listed = run(perf, "buildid-list").stdout
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
    assert f"{build_id} {program}" in listed
    assert not os.path.exists(".debug/.build-id")
    record(*CLOCK, program)
    assert list(Path(".debug").glob("**/record_calls/*/elf"))
    assert f"r-xp {idle}" in run(perf, "script", "--show-mmap-events").stdout
    assert not list(Path(".debug").glob(f"**/{idle.name}"))


def test_old_kernel(build, perf):
    record(calls(build), env=fake_kernel(build, "old"))
    assert "leaf" in symbols(perf)
    assert str(calls(build)) in run(perf, "buildid-list").stdout


def test_unprivileged_user_samples_user_code_and_is_told_the_cure(build, perf):
    with unprivileged(calls(build)) as command:
        run(*command, "-e", "cpu-clock", "./record_calls")
        assert {row[0] for row in script(perf, "event", "-f")} == {"cpu-clock:u:"}
        for options in ["-g", "--call-graph dwarf", "-g -e cpu-clock:u", "-g -b"]:
            run(*command, *options.split(), "./record_calls")
            assert " main\n" in run(perf, "script", "-f", "-F", "ip,sym", "-i", "perf.data").stdout
        refusal = run(*command, "-e", "cpu-clock:k", "true", check=False)
        assert "perf_event_paranoid=1" in refusal.stderr
        refusal = run("prlimit", "--memlock=0", *command, "-m", "256M", "true", check=False)
        assert "mlock" in refusal.stderr and "smaller -m" in refusal.stderr


@pytest.mark.parametrize("arguments, message", [
    ("", "name a command"),
    ("-e cycles:x true", "modifier 'x'"),
    ("-e cycles:pppp true", "at most three"),
    ("-e cpu-clock/period=1 true", "closing /"),
    ("-e cpu-clock/colour=1/ true", "term 'colour'"),
    ("-e {cpu-clock,faults true", "closing }"),
    ("--filter x true", "must follow the -e"),
    ("-e faults --filter x true", "works on tracepoints"),
    ("--user-regs=zz true", "not a register"),
    ("--all-user --all-kernel true", "not both"),
    ("-D 30-20 true", "below 30"),
    ("--control pipe:a true", "not fifo:"),
    ("--control fifo:/dev/null true", "not a FIFO"),
    ("--switch-output=often true", "not signal"),
    ("--switch-output -o - true", "must be a file"),
    ("--switch-max-files 2 true", "needs --switch-output"),
    ("--max-size 5 true", "not a size"),
    ("-u no-such-user true", "no user"),
    ("-G no/such/cgroup true", "-G: "),
    ("-G a,b true", "2 cgroups for 1 event"),
    ("--off-cpu -b --branch-source software true", "cannot go with --off-cpu"),
    ("-F 0 true", "below 1"),
    ("-F 10 -c 10 true", "not both"),
    ("-j often true", "not a branch filter"),
    ("--call-graph dwarf,70000 true", "from 1 to 65528"),
    ("-C 3-1 true", "not a number or a range"),
    ("-p 2147483647", "no process or thread"),
    ("-m 9999G true", "above"),
    ("-o missing/perf.data true", "No such file"),
    ("-b --branch-depth 5000 true", "above 1024"),
    ("-b --branch-depth 8 --branch-source hardware true", "only in software"),
    ("-b --branch-source software -a true", "follow threads, not CPUs"),
    ("-j any,k --branch-source software true", "only user code"),
    ("-j in_tx --branch-source software true", "need branch hardware"),
    ("-b --branch-source software -e faults true", "sampled by CPU time"),
])
def test_bad_requests_name_their_cause(arguments, message):
    result = record(*arguments.split(), check=False)
    assert result.returncode == 1 and message in result.stderr
    assert not os.path.exists("perf.data")
