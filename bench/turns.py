"""Times programs in short turns, so that all meet the same changes of a machine's speed."""
import contextlib
import os
import select
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

TURN_SECONDS = 0.1
WAKING_SECONDS = 0.001
TIMEOUT_SECONDS = 300

CPUS = sorted(os.sched_getaffinity(0))
# The program has a process group of its own, which waits for its first turn. It stays in the
# session and may use every CPU, as it would for a user: both matter to the scheduler.
PAUSED = ["perl", "-e", r'setpgrp; syswrite STDOUT, "$$\n"; open STDOUT, ">/dev/null";'
          'kill "STOP", $$; exec @ARGV', "--"]


@dataclass
class Timing:
    seconds: float  # of the program's turns, without the start and finish of what wraps it
    log: str


def family_of(process: int) -> list[int]:
    with contextlib.suppress(OSError):
        children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
        return [process, *(member for child in children for member in family_of(int(child)))]
    return []


def set_affinity(family: int, cpus: set[int]) -> None:
    for process in family_of(family):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(process, cpus)


class Contender:
    def __init__(self, wrapper: list[str], program: list[str], work: Path, env: dict[str, str]):
        self.process = subprocess.Popen([*wrapper, *PAUSED, *program], cwd=work, env=env, text=True,
                                        stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        assert self.process.stdout
        self.group = int(self.process.stdout.readline())
        self.exit = os.pidfd_open(self.group)
        while Path(f"/proc/{self.group}/stat").read_text().split()[2] not in "Tt":
            time.sleep(0.001)
        self.cpus = os.sched_getaffinity(self.group)
        self.seconds = 0.0
        self.timing: Timing | None = None

    def ends_within(self, seconds: float) -> bool:
        return bool(select.select([self.exit], [], [], seconds)[0])

    def send(self, number: int) -> None:
        if not self.ends_within(0):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.group, number)

    def take_turn(self) -> None:
        """A virtual machine's CPUs can differ in speed by a fifth, so all wake on the first."""
        set_affinity(self.group, {CPUS[0]})
        start = time.perf_counter()
        self.send(signal.SIGCONT)
        self.ends_within(WAKING_SECONDS)
        set_affinity(self.group, self.cpus)
        has_ended = self.ends_within(TURN_SECONDS)
        self.send(signal.SIGSTOP)
        self.seconds += time.perf_counter() - start
        if has_ended:
            self.finish()
        elif self.seconds > TIMEOUT_SECONDS:
            raise subprocess.TimeoutExpired(self.process.args, TIMEOUT_SECONDS)

    def finish(self) -> None:
        log = self.process.communicate(timeout=TIMEOUT_SECONDS)[1]
        if self.process.returncode:
            raise RuntimeError(f"{self.process.args!r} failed:\n{log}")
        self.timing = Timing(self.seconds, log)

    def close(self) -> None:
        self.send(signal.SIGKILL)
        os.close(self.exit)


def time_in_turns(wrappers: list[list[str]], program: list[str], work: Path,
                  env: dict[str, str]) -> list[Timing]:
    """Runs a copy of the program under each wrapper. Only one of them runs at any time."""
    with contextlib.ExitStack() as stack:
        contenders = [stack.enter_context(contextlib.closing(Contender(each, program, work, env)))
                      for each in wrappers]
        stack.callback(os.sched_setaffinity, 0, CPUS)
        os.sched_setaffinity(0, CPUS[-1:])
        while running := [contender for contender in contenders if not contender.timing]:
            for contender in running:
                contender.take_turn()
    return [contender.timing for contender in contenders if contender.timing]
