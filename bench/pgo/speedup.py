"""`make bench-pgo`: optimizes Lua and SQLite with each kind of profile, and prints the gains."""
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from builds import INSTRUMENTED, PLAIN, Builds, compilers, fetch_programs, run
from measure import print_head, print_row

ROUNDS = 21
EVENTS = ["instructions", "taken-branches", "branch-misses"]


def count(builds: Builds, binary: Path) -> list[float]:
    counts = builds.folder / "counts.csv"
    run(builds.backtrail, "stat", "--exact", "-x,", "-o", counts, "-e", ",".join(EVENTS), "--",
        binary, *builds.program.testing)
    return [float(number) for number in re.findall(r"^(\d+),", counts.read_text(), re.M)]


def time_in_turns(builds: Builds) -> dict[str, list[float]]:
    """User CPU seconds. Each round runs every variant once, in a new order."""
    variants = builds.variants()
    seconds: dict[str, list[float]] = {title: [] for title in variants}
    answers = set()
    for _ in range(ROUNDS):
        for title in random.sample(list(variants), len(variants)):
            with subprocess.Popen([variants[title], *builds.program.testing], text=True,
                                  stdout=subprocess.PIPE) as process:
                assert process.stdout
                answer = re.search(builds.program.answer, process.stdout.read())
                _, status, usage = os.wait4(process.pid, 0)
            answers.add(answer and answer[0])
            if status or not answer or len(answers) > 1:
                sys.exit(f"{variants[title]} failed, or gave another answer")
            seconds[title].append(usage.ru_utime)
    return seconds


def print_gains(builds: Builds) -> None:
    counts = {title: count(builds, binary) for title, binary in builds.variants().items()}
    seconds = time_in_turns(builds)
    print_row(f"**{builds.program.name}, {builds.title}** {PLAIN}",
              *(f"{number / 1e6:.1f} M" for number in counts[PLAIN]),
              f"{statistics.median(seconds[PLAIN]):.2f} s")
    for title in list(counts)[1:]:
        cells = [f"{after / before - 1:+.1%}"
                 for before, after in zip(counts[PLAIN], counts[title])]
        for event in 0, 1:
            before, best, after = (counts[each][event] for each in (PLAIN, INSTRUMENTED, title))
            if title.startswith("ours"):
                cells[event] += f" ({(before - after) / (before - best):.0%})"
        low, middle, high = statistics.quantiles(
            [after / before - 1 for before, after in zip(seconds[PLAIN], seconds[title])], n=4)
        print_row(title, *cells, f"{middle:+.0%} ({low:+.0%} to {high:+.0%})")


def all_builds(build: Path) -> list[Builds]:
    work = build / "bench-pgo"
    work.mkdir(exist_ok=True)
    return [Builds(build / "backtrail", work, program, title, compiler)
            for program in fetch_programs(work) for title, compiler in compilers().items()]


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    shutil.rmtree(build / "bench-pgo/builds", ignore_errors=True)
    everything = all_builds(build)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(Builds.make, everything))
    print_head("build", "instructions", "taken branches", "modelled mispredicts", "time")
    for builds in everything:
        print_gains(builds)


if __name__ == "__main__":
    main()
