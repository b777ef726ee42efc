"""Tracing many short processes and system calls, beside valgrind's tool that does nothing."""
import statistics
from pathlib import Path

from measure import print_head, print_row
from trace_recording import ROUNDS, record, timed

FILES = 4
MAKEFILE = f"""
program: {" ".join(f"part{number}.o" for number in range(FILES))}
\t$(CC) -shared -o $@ $^
"""
PART = """
#include <stdio.h>
int part{0}(int count) {{
  int sum = 0;
  for (int i = 0; i < count; ++i) sum += printf("%d\\n", i * {0});
  return sum;
}}
"""
SCRIPT = """
for part in project/*.c; do
  for word in int sum count; do
    echo "$(basename "$part") $(grep -c $word "$part") $(sed 's/ //g' "$part" | sort | wc -c)"
  done
done
"""
COMMANDS = {
    f"`make` of {FILES} C files": ["make", "-B", "-C", "project", "CFLAGS=-O2 -fPIC"],
    "a shell script": ["sh", "-c", SCRIPT],
}


def run(backtrail: Path, work: Path) -> None:
    project = work / "project"
    project.mkdir(exist_ok=True)
    (project / "Makefile").write_text(MAKEFILE)
    for number in range(FILES):
        (project / f"part{number}.c").write_text(PART.format(number))
    print_head("program", "alone", "traced", "`valgrind --tool=none`", "times faster")
    for name, command in COMMANDS.items():
        rounds = [(timed(command, work)[0], record(backtrail, command, work)[0],
                   timed(["valgrind", "--tool=none", "--trace-children=yes", *command], work)[0])
                  for _ in range(ROUNDS)]
        alone, traced, peer = (statistics.median(column) for column in zip(*rounds))
        print_row(name, *(f"{seconds:.2f} s" for seconds in (alone, traced, peer)),
                  f"{peer / traced:.1f}×")
    (work / "perf.data").unlink()
