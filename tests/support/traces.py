"""Recording traces, and reading them back with Backtrail or perf."""
import collections
import re

from support.programs import BACKTRAIL, backtrail, run

RECORD = ("record", "-q", "-e", "branches:u", "-c", "1", "-d", "--branch-source", "software")

Branch = collections.namedtuple("Branch", "tid source source_symbol target target_symbol")
BRANCH = re.compile(r"\s*(\d+)\s+([0-9a-f]+) (.+) =>\s+([0-9a-f]+) (.+?)\s*$")


def cases(build, *flags):
    return build("trace_cases.c", "-O1", "-g", "-w", "-pthread", *flags)


def plugins(build):
    return [build("trace_plugin.c", "-shared", "-fPIC", flag) for flag in ("-DFIRST", "-DSECOND")]


def record(*command, options=(), **run_options):
    return backtrail(*RECORD, *options, "--", *command, **run_options)


def script(*arguments, tool=BACKTRAIL):
    return run(tool, "script", *arguments).stdout.splitlines()


def branches(letters="be", tool=BACKTRAIL):
    """Fails on any line that is not a branch, such as a decoding error."""
    found = []
    for line in script(f"--itrace={letters}", "-F", "tid,ip,addr,sym,symoff", tool=tool):
        match = BRANCH.match(line)
        assert match, line
        tid, source, source_symbol, target, target_symbol = match.groups()
        found.append(Branch(int(tid), int(source, 16), source_symbol, int(target, 16),
                            target_symbol))
    return found


def addresses_by_thread(found):
    threads = collections.defaultdict(list)
    for branch in found:
        threads[branch.tid].append((branch.source, branch.target))
    return threads


def calls_of(function, found):
    """By thread. A return from a signal handler has no source, and is no call."""
    return collections.Counter(branch.tid for branch in found
                               if branch.source and branch.target_symbol == f"{function}+0x0")
