"""How near `record -b` in software comes to the truth: a plain recording, and an exact trace."""
import collections
import json
import os
import re
import statistics
import subprocess
from pathlib import Path
from typing import Any

from measure import print_head, print_row
from record_overhead import PYTHON_WORK

HERE = Path(__file__).resolve().parent
RUNS = int(os.environ.get("RUNS", "3"))
HOTTEST = 100
SOFTWARE = ["-b", "--branch-source", "software"]

Branches = dict[tuple[Any, ...], list[dict[str, Any]]]
Shares = dict[str, float]


def build(work: Path) -> dict[str, list[str]]:
    recipes = {
        "bzip2": "make bzip2 CFLAGS='-O2 -g -fno-omit-frame-pointer' && cp bzip2 ../bzip2",
        "sqlite3": "./configure && make sqlite3.c && "
                   "cat sqlite3.c src/*.c test/*.test > ../sources.txt && "
                   "gcc -O2 -g -fno-omit-frame-pointer -I. sqlite3.c test/speedtest1.c -lm "
                   "-o ../sqlite3",
    }
    for package, recipe in recipes.items():
        if not (work / package).exists():
            source = work / f"{package}-source"
            subprocess.run([HERE / "fetch-source", package, source], check=True)
            subprocess.run(recipe, shell=True, cwd=source, check=True, capture_output=True)
    return {"bzip2": ["./bzip2", "-c", "sources.txt"],
            "SQLite": ["./sqlite3", "--memdb", "--size", "80"],
            "CPython": ["/usr/bin/python3", "-c", PYTHON_WORK.replace("range(2)", "range(8)")]}


class Subject:
    def __init__(self, backtrail: Path, work: Path, program: list[str]):
        self.backtrail, self.work, self.program = backtrail, work, program

    def call(self, *arguments: str) -> str:
        # Without these, CPython takes other branches in each run.
        env = dict(os.environ, PYTHONHASHSEED="0", PERF_BUILDID_DIR=str(self.work / "cache"))
        return subprocess.run(["setarch", "-R", self.backtrail, *arguments], cwd=self.work, env=env,
                              check=True, capture_output=True, text=True, errors="replace").stdout

    def record(self, *options: str) -> None:
        self.call("record", "-o", "accuracy.data", *options, "--", *self.program)

    def read(self, *arguments: str) -> str:
        return self.call(*arguments, "-i", "accuracy.data")

    def costs(self) -> list[Shares]:
        """By function, by line, and by the innermost four calls."""
        tables = [self.read("report", "--stdio", "-q", "--no-branch-stack", "--no-children", "-g",
                            "none", "-F", f"sample,{key}") for key in ("sym", "srcline")]
        counts = [collections.Counter({name: int(count) for count, name in
                                       re.findall(r"^ *(\d+) +(.*?) *$", table, re.M)})
                  for table in tables]
        chains = self.read("script", "-F", "tid,ip,sym", "--no-inline").strip().split("\n\n")
        counts.append(collections.Counter(
            ";".join(re.findall(r"^\t *\w+ (.*)$", chain, re.M)[:4]) for chain in chains))
        return [{name: count / each.total() for name, count in each.items()} for each in counts]

    def share_with_history(self) -> float:
        rows = self.read("script", "-F", "tid,brstack").splitlines()
        return sum("/" in row for row in rows) / len(rows)

    def branches(self) -> Branches:
        """Hottest first. Which of two like branches closes a loop depends on their counts, so
        the kinds cond and loop are added up."""
        found: Branches = collections.defaultdict(list)
        for row in json.loads(self.read("branches", "--json", "--kind", "cond,loop"))["branches"]:
            target = row["targets"][0]
            place = row["function"], row["line"], row["column"], target["function"], target["line"]
            found[row["dso"], *(place if row["line"] else [row["address"]])].append(row)
        return found


def overlap(a: Shares, b: Shares) -> float:
    return sum(min(share, b.get(name, 0)) for name, share in a.items())


def judge(truth: Branches, found: Branches) -> list[float]:
    def rate(rows: list[dict[str, Any]]) -> float:
        return float(sum(row["taken"] for row in rows) / sum(row["executions"] for row in rows))

    def loops(branches: Branches) -> dict[tuple[str, str], float]:
        return {(row["dso"], row["address"]): row["trip_count"]
                for rows in branches.values() for row in rows if row["trip_count"]}

    hottest = [key for key in truth if truth[key][0]["taken_rate"] is not None][:HOTTEST]
    errors = [(100 * abs(rate(found[key]) - rate(truth[key])),
               found[key][0]["uncertainty"]["taken_rate"]["weak"])
              for key in hottest if key in found]
    true_trips = loops(truth)
    trips = [count / true_trips[loop] for loop, count in loops(found).items() if loop in true_trips]
    return [len(errors), statistics.mean(error for error, _ in errors),
            sum(weak for _, weak in errors), max(error for error, weak in errors if not weak),
            len(trips), sum(abs(ratio - 1) > 0.15 for ratio in trips)]


def run(backtrail: Path, work: Path) -> None:
    subjects = {name: Subject(backtrail, work, program) for name, program in build(work).items()}
    print_head("program", "by function", "by line", "by call chain", "samples with a history")
    estimates: dict[str, list[Branches]] = collections.defaultdict(list)
    for name, subject in subjects.items():
        plain, stacks, histories = [], [], []
        for _ in range(RUNS):
            subject.record("-g", "-e", "cpu-clock", "-F", "1000")
            plain.append(subject.costs())
            subject.record("-g", *SOFTWARE)
            stacks.append(subject.costs())
            histories.append(subject.share_with_history())
            estimates[name].append(subject.branches())
        agreement = [[statistics.mean(overlap(a[view], b[view]) for a in plain for b in others
                                      if a is not b) for others in (stacks, plain)]
                     for view in range(3)]
        print_row(name, *(f"{ours:.0%} ({theirs:.0%})" for ours, theirs in agreement),
                  f"{statistics.mean(histories):.0%}")

    print()
    print_head("program", "rates given", "mean error", "marked weak", "worst unmarked",
               "trip counts given", "off by over 15%")
    for name, subject in subjects.items():
        subject.record("-e", "branches:u", "-c", "1", "--branch-source", "software")
        truth = subject.branches()
        runs = zip(*(judge(truth, found) for found in estimates[name]))
        print_row(name, *(" / ".join(f"{round(value, 1):g}" for value in each) for each in runs))
    (work / "accuracy.data").unlink()
