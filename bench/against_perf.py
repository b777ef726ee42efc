"""The same command lines under Backtrail and perf 7.3. RECORDINGS names those to read."""
import os
from pathlib import Path

from measure import median, print_head, print_row
from workloads import SOURCE_LINES, newest_perf, recording

JOBS = [
    (SOURCE_LINES, "jvm-dwarf"),
    ("report --stdio", "python-dwarf"),
    ("report --stdio", "python-fp"),
    ("report --stdio --no-inline --no-children -g none", "jvm-fp"),
    ("script", "python-dwarf"),
    ("script --no-inline", "jvm-fp"),
    ("report --stdio --branch-history", "python-branches"),
    ("report --stdio -b", "python-branches"),
    ("report --stdio", "few-samples"),
]


def run(backtrail: Path, work: Path) -> None:
    print_head("command", "recording", "Backtrail", "perf 7.3", "times faster", figures_from=2)
    for command, name in JOBS:
        if name not in os.environ.get("RECORDINGS", name).split():
            continue
        words = [*command.split(), "-i", str(recording(work, name))]
        ours, theirs = median([backtrail, *words]), median([newest_perf(), *words])
        print_row(f"`{command}`", name, ours, theirs, ours.against(theirs))
