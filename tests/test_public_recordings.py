"""Real recordings from other machines and other versions of perf."""
import os
import re
from collections import Counter

import pytest

from support.programs import backtrail, run
from support.public import listed_counts, recordings
from support.reports import parse_tables

# The table gives these in prose, since one version of perf or both fail on them.
COUNTS_IN_PROSE = {"pipe-features-4.16": 2, "pipe-tracepoints-6.6": 551, "armv7-3.14": 700,
                   "pipe-zstd2-dwarf-6.16": 547}
PERF_REFUSES = ["armv7-3.14", "pipe-features-4.16", "coresight-etm-simpleperf"]
# It prints CPU 0 for every CPU that the machine which reads the file does not have.
PERF_IS_WRONG = ["pipe-hw-and-sw-3.4"]


def source(path):
    """With an empty --symfs, perf names nothing after this machine's files and kernel."""
    os.makedirs("empty", exist_ok=True)
    return ["-i", path, "--symfs", "empty"]


@pytest.mark.parametrize("path", recordings())
def test_sample_counts(path):
    by_event = re.findall(r" stats:\n +SAMPLE events: +(\d+)\n",
                          backtrail("report", "--stats", *source(path)).stdout)
    counts = [int(count) for count in by_event]
    if path.stem in COUNTS_IN_PROSE:
        assert sum(counts) == COUNTS_IN_PROSE[path.stem]
    else:
        assert counts == listed_counts(path)
    text = backtrail("report", "--no-branch-stack", "--no-group", "--no-itrace", "-F", "sample",
                     "-gnone", "-q", *source(path)).stdout
    assert [int(count) for count in text.split()] == counts


@pytest.mark.parametrize("options", [
    "", "-G -F +pid,+misc,+flags --ns --show-task-events --show-lost-events --show-switch-events"])
@pytest.mark.parametrize("path", recordings(without=PERF_REFUSES + PERF_IS_WRONG))
def test_script_equals_perfs(newest_perf, path, options):
    command = ["script", "--no-itrace", *options.split(), *source(path)]
    assert backtrail(*command, binary=True).stdout == run(newest_perf, *command, binary=True).stdout


@pytest.mark.parametrize("command", [
    "script -F pid,ip,brstack", "script --show-mmap-events -F comm,pid,time", "buildid-list",
    "evlist -v", "script -F tid,time,brstacksym --reltime"])
@pytest.mark.parametrize("path", recordings("lbr-*", without=["lbr-cycles-simpleperf"]))
def test_what_optimizers_read_equals_perfs(newest_perf, path, command):
    words = command.split() + (source(path) if command.startswith("script") else ["-i", path])
    assert backtrail(*words).stdout == run(newest_perf, *words).stdout


@pytest.mark.parametrize("path", recordings("lbr-*") + recordings("branch-stack-*"))
def test_branch_counts_equal_perfs(newest_perf, path):
    expected = Counter()
    listing = run(newest_perf, "script", "--no-itrace", "-F", "brstack", *source(path)).stdout
    for start, end, prediction in re.findall(r"0x(\w+)/0x(\w+)/(.)/", listing):
        if (start, end) != ("0", "0"):
            expected[int(start, 16), int(end, 16), {"M": "Y", "P": "N", "-": "-"}[prediction]] += 1
    counted = Counter()
    text = backtrail("report", "-b", "-n", "-s", "ip_from,ip_to,mispredict", *source(path)).stdout
    for row in sum(parse_tables(text), []):
        counted[int(row["Source IP"], 16), int(row["Target IP"], 16),
                row["Branch Mispredicted"]] += int(row["Samples"])
    assert counted == expected and expected
