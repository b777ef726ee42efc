"""What software branch stacks cost the recorded program, beside perf's plain sampling."""
import itertools
import math
import os
import random
import re
import statistics
from pathlib import Path

from measure import print_head, print_row
from turns import CPUS, Timing, time_in_turns

ROUNDS = int(os.environ.get("ROUNDS", "61"))
COMPARISON_ROUNDS = math.ceil(ROUNDS / 3)
IS_ROOT = os.geteuid() == 0
WITHOUT_SYS_NICE = ["setpriv", "--bounding-set", "-sys_nice", "--inh-caps", "-sys_nice"]
AS_IN_A_CONTAINER = ["unshare", "--cgroup"]  # there the recorder starts no session of its own

PYTHON_WORK = """
import json, re
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
rows = [{"id": i, "name": f"row {i * 7919 % 10007}", "share": i / 7} for i in range(60000)]
for _ in range(2):
    text = json.dumps(rows)
    sorted(json.loads(text), key=lambda row: row["name"])
    re.findall(r"row (\\d+)5", text)
    fib(29)
"""


def make_workloads(work: Path) -> dict[str, list[str]]:
    generator = random.Random(1)
    words = ["".join(generator.choices("etaoinshrdlu", k=generator.randint(2, 9)))
             for _ in range(5000)]
    with (work / "text").open("w") as text:
        for _ in range(300000):
            print(*generator.choices(words, k=6), file=text)
    (work / "regex.cpp").write_text("#include <regex>\nstd::regex pattern(\"a+\");\n")
    return {
        "gzip": ["gzip", "-c", "text"],
        "sort": ["sort", "--parallel=1", "-S", "512M", "text", "text", "text", "text"],
        "python3": ["/usr/bin/python3", "-c", PYTHON_WORK],
        "g++": ["g++", "-fsyntax-only", "regex.cpp"],
    }


def stack_counts(timing: Timing) -> tuple[int, int]:
    """The full ones, and all."""
    full, total = re.findall(r"(\d+) of (\d+) branch stacks", timing.log)[0]
    return int(full), int(total)


def overhead(runs: list[Timing], alone: list[Timing]) -> str:
    """The median, and the ranks around it that hold the true one with about 95% confidence."""
    shares = sorted(100 * (run.seconds / base.seconds - 1) for run, base in zip(runs, alone))
    if len(shares) < 6:  # even their whole range gives less confidence
        return f"{statistics.median(shares):.1f}%"
    outside = round(len(shares) / 2 - 0.98 * math.sqrt(len(shares))) - 1
    return f"{statistics.median(shares):.1f}% ({shares[outside]:.1f} to {shares[-1 - outside]:.1f})"


def run(backtrail: Path, work: Path) -> None:
    work = work.resolve()
    env = dict(os.environ, LC_ALL="C", PERF_BUILDID_DIR=str(work / "cache"))
    workloads = make_workloads(work)
    outputs = (f"stacks-{number}.data" for number in itertools.count())

    def software(rate: int, *options: str, privileged: bool = False) -> list[str]:
        return [*(WITHOUT_SYS_NICE if IS_ROOT and not privileged else []), str(backtrail.resolve()),
                "record", "-b", "-F", str(rate), *options, "-o", next(outputs)]

    def runs_under(wrappers: list[list[str]], program: list[str], count: int) -> list[list[Timing]]:
        rounds = [time_in_turns(wrappers, program, work, env) for _ in range(count)]
        return [list(runs) for runs in zip(*rounds)]

    # The closer two turns are, the more alike the machine's speed, so the comparisons run apart.
    print_head("program", "alone", "overhead at 250 Hz", "at 1 kHz", "full stacks")
    targeted: list[list[str]] = [software(250), [], software(1000)]
    for name, program in workloads.items():
        slow, alone, fast = runs_under(targeted, program, ROUNDS)
        full, total = (sum(stack_counts(run)[i] for run in slow + fast) for i in (0, 1))
        print_row(name, f"{statistics.median(run.seconds for run in alone):.2f} s",
                  overhead(slow, alone), overhead(fast, alone), f"{full / total:.1%}")

    comparisons: dict[str, list[str]] = {
        "one branch": software(1000, "--branch-depth", "1"),
        "pinned": ["taskset", "-c", str(CPUS[0]), *software(1000)],
        **({"one session": AS_IN_A_CONTAINER + software(1000),
            "one session, as root": AS_IN_A_CONTAINER + software(1000, privileged=True)}
           if IS_ROOT else {}),
        "perf": ["perf", "record", "-B", "--no-bpf-event", "-e", "cpu-clock:u", "-F", "1000",
                 "-o", "plain.data"],
    }
    print()
    print_head("program", *comparisons)
    for name, program in workloads.items():
        alone, *others = runs_under([[], *comparisons.values()], program, COMPARISON_ROUNDS)
        print_row(name, *(overhead(runs, alone) for runs in others))
