"""Running `backtrail record`, and reading what it wrote with perf."""
import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from support.programs import BACKTRAIL, backtrail, need, run

SOFTWARE = ("-b", "--branch-source", "software")


def record(*arguments, **options):
    return backtrail("record", *arguments, **options)


def calls(build, *flags):
    return build("record_calls.c", "-O1", "-g", "-fno-omit-frame-pointer", *flags)


def behaviour(build, *flags):
    return build("record_behaviour.c", "-O1", "-pthread", *flags)


def script(perf, fields, *arguments):
    """The words of each line that `perf script` prints."""
    output = run(perf, "script", "-F", fields, *arguments).stdout
    return [line.split() for line in output.splitlines() if line.strip()]


def symbols(perf, *arguments):
    return [words[1] for words in script(perf, "ip,sym", "-G", *arguments)]


def call_chains(perf):
    """The function names of each sample, innermost first."""
    output = run(perf, "script", "-F", "tid,ip,sym", "--no-inline").stdout
    return [[line.split()[1] for line in sample.splitlines()[1:]]
            for sample in output.strip().split("\n\n")]


def samples_written(stderr):
    return int(re.search(r"wrote (\d+) sample", stderr)[1])


def preloading(build, source):
    return dict(os.environ, ASAN_OPTIONS="verify_asan_link_order=0",
                LD_PRELOAD=str(build(source, "-shared", "-fPIC")))


def fake_kernel(build, kind):
    """An environment in which the recorder meets the kernel of record_fake_kernel.c."""
    return dict(preloading(build, "record_fake_kernel.c"), FAKE_KERNEL=kind)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def wait_for_samples(size=20000):
    wait_until(lambda: os.path.exists("perf.data") and os.path.getsize("perf.data") > size)


@contextlib.contextmanager
def started(*command, **options):
    """A process in a group of its own, which ends with the block."""
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE, process_group=0,
                          **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def recording(*arguments, **options):
    return started(BACKTRAIL, "record", *arguments, **options)


def ask(server):
    """For the mode `serve`: its pid, interrupted waits, and SIGCONTs."""
    server.stdin.write("\n")
    server.stdin.flush()
    return [int(word) for word in server.stdout.readline().split()]


def thread_states(pid):
    return [(task / "stat").read_text().rpartition(") ")[2][0]
            for task in Path(f"/proc/{pid}/task").iterdir()]


def tracer_of(pid):
    """The process whose thread traces it."""
    def field(task, name):
        return int(re.search(rf"{name}:\s*(\d+)", Path(f"/proc/{task}/status").read_text())[1])
    return field(field(pid, "TracerPid"), "Tgid")


@contextlib.contextmanager
def unprivileged(*programs):
    """Enters a folder with copies of the programs; gives the command that records as `nobody`."""
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("kernel.perf_event_paranoid is not the kernel's default of 2")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, contextlib.chdir(folder):
        os.chmod(folder, 0o777)
        for program in (BACKTRAIL, *programs):
            shutil.copy(program, folder)
        become = [need("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"]
        yield [*(become if os.geteuid() == 0 else []), "env", f"HOME={folder}", "./backtrail",
               "record"]


def folded(*arguments):
    """The period of each stack: a tuple of the thread's name and its functions, outermost first."""
    lines = backtrail("export", "--format", "folded", "--no-inline", *arguments).stdout.splitlines()
    return {tuple(re.sub(r" \(.*|@.*", "", name) for name in stack.split(";")): int(period)
            for stack, period in (line.rsplit(" ", 1) for line in lines)}
