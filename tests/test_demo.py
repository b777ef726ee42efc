"""The script behind `make demo`."""
import datetime
import os
import platform
import re

import pytest

from support.programs import BACKTRAIL, ROOT, run
from support.recorder import fake_kernel

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 only")


def demo(environment):
    return run(ROOT / "examples" / "demo.sh", ".", env=dict(environment, BACKTRAIL=BACKTRAIL))


def check_reports(output):
    count, years = map(int, re.search(r"(\d+) Fridays the 13th in (\d+) years", output).groups())
    per_cycle = sum(datetime.date(year, month, 13).weekday() == 4
                    for year in range(1, 401) for month in range(1, 13))
    assert count == per_cycle * years // 400
    report, history = output.split("--branch-history")
    assert re.search(r"% +fridays +\[\.\] advance +fridays\.c:\d+", report)
    # The history of advance() goes back through a call that has returned.
    assert re.search(r"advance fridays\.c:\d+.*\n[ |]+days_in_month fridays\.c:\d+", history)
    assert re.search(r"\.\n#\n.* (49|50)\.\d%\* .*if \(it_rains\(\)\)", history)


def test_demo_prints_a_report_and_a_branch_history():
    result = demo(os.environ)
    output = result.stdout
    check_reports(output)
    assert "warning" not in result.stderr
    assert re.search(r"%\*? +0 +\d+ *\n", output) and re.search(r"%\*?, cycles:\d", output)
    assert re.search(r"---advance fridays\.c:\d+\n +main fridays\.c:\d+\n +__libc_start", output)


def test_demo_traces_where_sampling_is_refused(build):
    result = demo(fake_kernel(build, "locked"))
    assert "cannot open the event" in result.stderr
    check_reports(result.stdout)
