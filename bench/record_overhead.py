"""What software branch stacks cost the recorded program, beside perf's plain sampling."""
import itertools
import os
import random
import re
import statistics
from pathlib import Path

from turns import CPUS, Timing, time_in_turns

ROUNDS = int(os.environ.get("ROUNDS", "21"))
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
    ratios = [run.seconds / base.seconds for run, base in zip(runs, alone)]
    return f"{statistics.median(ratios) - 1:.1%}"


def run(backtrail: Path, work: Path) -> None:
    outputs = (f"stacks-{number}.data" for number in itertools.count())

    def software(rate: int, privileged: bool = False) -> list[str]:
        return [*(WITHOUT_SYS_NICE if IS_ROOT and not privileged else []), str(backtrail.resolve()),
                "record", "-b", "-F", str(rate), "-o", next(outputs)]

    work = work.resolve()
    env = dict(os.environ, LC_ALL="C", PERF_BUILDID_DIR=str(work / "cache"))
    comparisons: dict[str, list[str]] = {
        "pinned": ["taskset", "-c", str(CPUS[0]), *software(1000)],
        **({"one session": AS_IN_A_CONTAINER + software(1000),
            "one session, as root": AS_IN_A_CONTAINER + software(1000, privileged=True)}
           if IS_ROOT else {}),
        "perf": ["perf", "record", "-B", "--no-bpf-event", "-e", "cpu-clock:u", "-F", "1000",
                 "-o", "plain.data"],
        "alone again": [],
    }
    recorders: list[list[str]] = [[], software(250), software(1000), *comparisons.values()]
    print("| program | alone | overhead at 250 Hz | at 1 kHz | full stacks |",
          " | ".join(comparisons), "|")
    print("|---|" + "--:|" * (4 + len(comparisons)))
    for name, program in make_workloads(work).items():
        rounds = [time_in_turns(recorders, program, work, env) for _ in range(ROUNDS)]
        alone, slow, fast, *others = ([runs[i] for runs in rounds] for i in range(len(recorders)))
        full, total = (sum(stack_counts(run)[i] for run in slow + fast) for i in (0, 1))
        print(f"| {name} | {statistics.median(run.seconds for run in alone):.2f} s "
              f"| {overhead(slow, alone)} | {overhead(fast, alone)} | {full / total:.1%} |",
              " | ".join(overhead(runs, alone) for runs in others), "|", flush=True)
