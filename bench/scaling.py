"""Ten times the samples, and a recording that is larger than the memory allowed."""
import subprocess
from pathlib import Path

from measure import median, once, print_head, print_row
from workloads import recording

LIMIT_MB = 200


def run(backtrail: Path, work: Path) -> None:
    print_head("command", "recording", "its first tenth", "all of it: time", "memory",
               figures_from=2)
    tenth = work / "tenth.data"
    # The interpreter repeats one loop, so its first tenth is like the rest.
    for name in ["python-dwarf", "python-fp"]:
        whole = recording(work, name)
        with whole.open("rb") as source:
            tenth.write_bytes(source.read(whole.stat().st_size // 10))
        for command in ["report --stdio", "script"]:
            small, large = (median([backtrail, *command.split(), "-i", path])
                            for path in (tenth, whole))
            print_row(f"`{command}`", name, small, small.against(large),
                      f"{large.megabytes / small.megabytes:.1f}×")

    print()
    whole, piped = recording(work, "python-dwarf"), work / "python-dwarf.pipe"
    if not piped.exists():
        with piped.open("wb") as output:
            subprocess.run(["perf", "inject", "-i", whole, "-o", "-"], stdout=output, check=True)
    limited = f'ulimit -d {LIMIT_MB << 10}; cat "$2" | "$0" report --stdio -i "$1"'
    once(["sh", "-c", limited, backtrail, whole, "/dev/null"])
    print(f"With `ulimit -d` at {LIMIT_MB} MB, `report --stdio` reads python-dwarf from its file,",
          "and from a pipe in", median(["sh", "-c", limited, backtrail, "-", piped]))
