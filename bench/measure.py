"""Times commands. Their output is thrown away, and no cache but the kernel's outlives a run."""
import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROUNDS = int(os.environ.get("ROUNDS", "5"))
TIME_LIMIT = int(os.environ.get("TIME_LIMIT", "120"))
# A command that takes longer than this is run just once.
PATIENCE = 5

Command = Sequence[str | Path]


def now() -> float:
    """With CLOCK=cpu, for a busy machine: the time that the commands have spent on all cores."""
    if os.environ.get("CLOCK") != "cpu":
        return time.perf_counter()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@dataclass
class Cost:
    seconds: float
    megabytes: float  # peak resident memory, mapped files included
    finished: bool = True

    def __str__(self) -> str:
        if not self.finished:
            return f"over {TIME_LIMIT} s"
        return f"{self.seconds:.{3 if self.seconds < 0.1 else 2}f} s, {self.megabytes:.0f} MB"

    def against(self, peer: "Cost") -> str:
        return f"{'' if peer.finished else 'over '}{peer.seconds / self.seconds:.1f}×"


def once(command: Command, stdin: Path | None = None, cache: Path | None = None) -> Cost:
    with tempfile.TemporaryDirectory() as folder, open(stdin or os.devnull) as source:
        memory = Path(folder) / "memory"
        # GNU time reports the command's own peak; a child of Python would start with Python's.
        limited = ["/usr/bin/time", "-qf%M", "-o", memory, "timeout", str(TIME_LIMIT), *command]
        start = now()
        result = subprocess.run([str(word) for word in limited], stdin=source, text=True,
                                stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, cwd=folder,
                                env=dict(os.environ, XDG_CACHE_HOME=str(cache or folder)))
        seconds = now() - start
        if result.returncode not in (0, 124):
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{result.stderr[-2000:]}")
        return Cost(seconds, int(memory.read_text()) / 1024, result.returncode == 0)


def median(command: Command, stdin: Path | None = None, cache: Path | None = None) -> Cost:
    costs = [once(command, stdin, cache)]
    while len(costs) < ROUNDS and costs[0].seconds < PATIENCE:
        costs.append(once(command, stdin, cache))
    return Cost(statistics.median(cost.seconds for cost in costs),
                max(cost.megabytes for cost in costs), costs[0].finished)


def print_head(*headers: str, figures_from: int = 1) -> None:
    print_row(*headers)
    print("|" + "---|" * figures_from + "--:|" * (len(headers) - figures_from))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
