"""The cost of each format on jvm-fp, and of merging many recordings."""
from pathlib import Path

import measure
import workloads


def run(backtrail: Path, work: Path) -> None:
    jvm = workloads.recording(work, "jvm-fp")
    measure.print_head("`export` of jvm-fp", "cost", "size")
    for form in "folded --no-inline", "folded", "svg", "pprof", "firefox":
        output = work / "exported"
        cost = measure.median([backtrail, "export", "--format", *form.split(), "-o", output, jvm])
        measure.print_row(f"`{form}`", cost, f"{output.stat().st_size / 1e6:.1f} MB")

    python = workloads.recording(work, "python-fp")
    print()
    measure.print_head("copies of python-fp merged into `pprof`", "cost")
    for count in 1, 4, 16:
        measure.print_row(count, measure.median([backtrail, "export", "--format", "pprof",
                                                 *[python] * count]))
