"""`record -g` beside `perf record --call-graph dwarf` and samply: whole stacks, size and cost."""
import os
import re
import shutil
import subprocess
from pathlib import Path

from against_readers import find_samply
from measure import print_head, print_row
from record_overhead import ROUNDS, make_workloads, overhead
from turns import time_in_turns

PROGRAMS = Path(__file__).resolve().parent / "programs"


def output_of(command: list[str], work: Path, env: dict[str, str]) -> str:
    result = subprocess.run(command, cwd=work, env=env, text=True, capture_output=True, check=True)
    return result.stdout + result.stderr


def whole_share(backtrail: str, data: str, threads: str, work: Path, env: dict[str, str]) -> str:
    """Of the stacks of the threads whose names match, those that are not marked as cut."""
    text = subprocess.run([backtrail, "export", "--format", "folded", "--no-inline", "-i", data],
                          cwd=work, env=env, text=True, capture_output=True, check=True).stdout
    rows = [line.rsplit(" ", 1) for line in text.splitlines() if re.match(threads, line)]
    whole = sum(int(period) for stack, period in rows if "[truncated]" not in stack)
    return f"{100 * whole / sum(int(period) for _, period in rows):.1f}%"


def compare_stacks(backtrail: str, programs: dict[str, tuple[list[str], str]], work: Path,
                   env: dict[str, str]) -> None:
    print_head("program", "whole, `-g`", "whole, perf", "size, `-g`", "size, perf", "lost, `-g`")
    for name, (program, threads) in programs.items():
        event = ["-e", "cpu-clock:u"]
        log = output_of([backtrail, "record", "-g", *event, "-o", "own.data", *program], work, env)
        output_of(["perf", "record", "--no-bpf-event", "--call-graph", "dwarf", *event, "-o",
                   "perf.data", *program], work, env)
        files = ("own.data", "perf.data")
        lost = re.search(r"lost (\d+) of", log)
        print_row(name, *(whole_share(backtrail, file, threads, work, env) for file in files),
                  *(f"{(work / file).stat().st_size / 1e6:.1f} MB" for file in files),
                  lost[1] if lost else 0)
        for file in files:
            (work / file).unlink()


def run(backtrail: Path, work: Path) -> None:
    work = work.resolve()
    env = dict(os.environ, LC_ALL="C", PERF_BUILDID_DIR=str(work / "cache"))
    workloads = make_workloads(work)
    python = workloads["python3"]
    programs = {"python3": (python, "python3"), "cc1plus": (workloads["g++"], "cc1plus")}
    if shutil.which("java"):
        java = ["java", str(PROGRAMS / "Compile.java")]
        programs["JVM, compiler threads"] = (java, "C[12] Compiler")
    samply = find_samply(work)
    if os.access(samply, os.X_OK):  # which is also a release build of Rust
        output_of([str(backtrail), "record", "-g", "-o", "input.data", *python], work, env)
        loop = f"for i in $(seq 10); do {samply} import --save-only -o out.json input.data; done"
        programs["samply (Rust)"] = (["sh", "-c", loop], "samply")
    compare_stacks(str(backtrail), programs, work, env)

    recorders = {
        "`record -g`": [str(backtrail), "record", "-g", "-N", "-o", "own.data"],
        "`perf record --call-graph dwarf`": [
            "perf", "record", "-B", "--no-bpf-event", "-e", "cpu-clock", "--call-graph", "dwarf",
            "-o", "perf.data"],
    }
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 1:
        print("\nsamply records only where kernel.perf_event_paranoid is 1 or less.")
    elif os.access(samply, os.X_OK):
        recorders["`samply record -r 4000`"] = [samply, "record", "--save-only", "-r", "4000", "-o",
                                                "out.json", "--"]
    everywhere = f"for i in $(seq {len(os.sched_getaffinity(0))}); do \"$@\" & done; wait"
    print()
    print_head("program", *recorders)
    for name, program in [("python3", python), ("g++", workloads["g++"]),
                          ("python3 on every core", ["sh", "-c", everywhere, "-", *python])]:
        rounds = [time_in_turns([[], *recorders.values()], program, work, env)
                  for _ in range(ROUNDS)]
        alone, *others = (list(runs) for runs in zip(*rounds))
        print_row(name, *(overhead(runs, alone) + (", with losses" * any(
            re.search("lost", run.log, re.I) for run in runs)) for runs in others))
