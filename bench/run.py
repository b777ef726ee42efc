"""Runs the benchmarks, and prints a Markdown table for each.

    run.py BUILD [NAME...]

The recordings are made on first use, about 1.2 GB, in BUILD/bench or the folder named in WORK.
"""
import importlib
import os
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
NOT_BENCHMARKS = {"run", "measure", "turns", "workloads"}


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    known = sorted(path.stem for path in HERE.glob("*.py") if path.stem not in NOT_BENCHMARKS)
    names = sys.argv[2:] or known
    if unknown := set(names) - set(known):
        sys.exit(f"no benchmark is named {unknown.pop()}; there are: {', '.join(known)}")
    work = Path(os.environ.get("WORK") or build / "bench").resolve()
    work.mkdir(parents=True, exist_ok=True)
    os.environ.update(DEBUGINFOD_URLS="", BACKTRAIL=str(build / "backtrail"))
    for name in names:
        print(f"\n## {name}\n", flush=True)
        importlib.import_module(name).run(build / "backtrail", work)


if __name__ == "__main__":
    main()
