"""Times programs in short turns, so that all meet the same changes of a machine's speed."""
import contextlib
import os
import re
import select
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

TURN_SECONDS = 0.1  # a recorder needs several samples after each pause to settle on a CPU
TIMEOUT_SECONDS = 300

# The CPUs of a virtual machine can differ in speed by a fifth, so all copies get the same one.
ON_PROGRAMS_CPU = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
# The program has a process group of its own, which waits for its first turn.
PAUSED = [*ON_PROGRAMS_CPU, "setsid", "bash", "-c",
          'echo $$; kill -STOP $$; TIMEFORMAT="times %3U %3S"; time "$@" >/dev/null', "bash"]


@dataclass
class Timing:
    seconds: float  # of the program's turns, without the start and finish of what wraps it
    waiting_seconds: float  # the part of them in which it was on no CPU
    log: str


class Contender:
    def __init__(self, wrapper: list[str], program: list[str], work: Path, env: dict[str, str]):
        self.process = subprocess.Popen([*wrapper, *PAUSED, *program], cwd=work, env=env, text=True,
                                        stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        assert self.process.stdout
        self.group = int(self.process.stdout.readline())
        self.exit = os.pidfd_open(self.group)
        while Path(f"/proc/{self.group}/stat").read_text().split()[2] not in "Tt":
            time.sleep(0.001)
        self.seconds = 0.0
        self.timing: Timing | None = None

    def ends_within(self, seconds: float) -> bool:
        return bool(select.select([self.exit], [], [], seconds)[0])

    def send(self, number: int) -> None:
        if not self.ends_within(0):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.group, number)

    def take_turn(self) -> None:
        start = time.perf_counter()
        self.send(signal.SIGCONT)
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
        on_cpu = sum(map(float, re.findall(r"^times (.*)", log, re.MULTILINE)[0].split()))
        self.timing = Timing(self.seconds, self.seconds - on_cpu, log)

    def close(self) -> None:
        self.send(signal.SIGKILL)
        os.close(self.exit)


def time_in_turns(wrappers: list[list[str]], program: list[str], work: Path,
                  env: dict[str, str]) -> list[Timing]:
    """Runs a copy of the program under each wrapper. Only one of them runs at any time."""
    with contextlib.ExitStack() as stack:
        contenders = [stack.enter_context(contextlib.closing(Contender(each, program, work, env)))
                      for each in wrappers]
        while running := [contender for contender in contenders if not contender.timing]:
            for contender in running:
                contender.take_turn()
    return [contender.timing for contender in contenders if contender.timing]
