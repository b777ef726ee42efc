"""The cost of each format on jvm-fp, of merging many recordings, and of opening the web report."""
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import measure
import workloads


def seconds_to_show(chromium: str, page: Path) -> float:
    """Chromium's whole run, from its start until the flame graph is in the page."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        result = subprocess.run(
            [chromium, "--headless", "--disable-gpu", "--disable-background-networking",
             "--disable-component-update", "--no-first-run",
             "--host-resolver-rules=MAP * ~NOTFOUND",
             *["--no-sandbox"] * (os.geteuid() == 0), f"--user-data-dir={folder}",
             "--window-size=1280,800", "--virtual-time-budget=10000", "--dump-dom", page.as_uri()],
            check=True, capture_output=True, timeout=60)
        if b"<canvas" not in result.stdout:
            raise SystemExit(f"Chromium did not show {page}")
        return time.perf_counter() - start


def run(backtrail: Path, work: Path) -> None:
    jvm = workloads.recording(work, "jvm-fp")
    measure.print_head("`export` of jvm-fp", "cost", "size")
    for form in "folded --no-inline", "folded", "svg", "pprof", "firefox", "html":
        output = work / "exported.html"
        cost = measure.median([backtrail, "export", "--format", *form.split(), "-o", output, jvm])
        measure.print_row(f"`{form}`", cost, f"{output.stat().st_size / 1e6:.1f} MB")

    python = workloads.recording(work, "python-fp")
    print()
    measure.print_head("copies of python-fp merged into `pprof`", "cost")
    for count in 1, 4, 16:
        measure.print_row(count, measure.median([backtrail, "export", "--format", "pprof",
                                                 *[python] * count]))

    if chromium := shutil.which("chromium"):
        times = [seconds_to_show(chromium, output) for _ in range(measure.ROUNDS)]
        seconds = statistics.median(times)
        print(f"\nChromium starts, shows the web report and ends in {seconds:.2f} s.")
    else:
        print("\nChromium is missing, so opening the web report was not timed.")
