"""Seeded random stacks, checked against sums that the test makes itself."""
import random
from collections import Counter

import pytest

from support.binaries import Binary
from support.perfdata import CALLCHAIN, PLAIN, Event, Recording
from support.programs import backtrail
from support.reports import by_symbol, report

FUNCTIONS = ["leaf", "left", "right", "recurse", "main"]


@pytest.fixture(params=range(4))
def periods(build, request):
    """Writes the recording, and returns the period of each stack, innermost function first."""
    binary = Binary(build("report_calls.c", "-g", "-O0", "-no-pie"))
    rng = random.Random(request.param)
    recording = Recording(Event(fields=PLAIN | CALLCHAIN))
    recording.load(binary)
    totals = Counter()
    for _ in range(3000):
        functions = tuple(rng.choices(FUNCTIONS, k=rng.randint(1, 6)))
        chain = [binary[name] + rng.randrange(1, binary.symbols[name][1]) for name in functions]
        period = rng.randint(1, 1000)
        recording.sample(chain[0], chain, period=period)
        totals[functions] += period
    recording.write()
    return totals


def test_every_sample_is_in_one_folded_chain(periods):
    rows = report("--no-children", "-s", "sym", "-g", "folded,0,callee,period")
    chains = [line.split() for row in rows for line in row.lines]
    assert {tuple(chain.split(";")): int(period) for period, chain in chains} == periods
    assert len(chains) == len(periods)


def test_children_count_each_sample_once(periods):
    total = sum(periods.values())
    for name, row in by_symbol(report("-s", "sym", "-g", "none")).items():
        anywhere = sum(period for stack, period in periods.items() if name in stack)
        own = sum(period for stack, period in periods.items() if name == stack[0])
        assert row["Children"] == f"{100 * anywhere / total:.2f}%"
        assert row["Self"] == f"{100 * own / total:.2f}%"


@pytest.mark.parametrize("order, turn", [("callee", 1), ("caller", -1)])
def test_each_node_holds_the_samples_that_pass_through_it(periods, order, turn):
    through = Counter()
    for stack, period in periods.items():
        for depth in range(1, len(stack) + 1):
            through[stack[::turn][:depth]] += period

    def check(node, above):
        path = (*above, *node.labels)
        assert int(node.value) == through[path]
        assert len({child.labels[0] for child in node.children}) == len(node.children)
        return len(node.labels) + sum(check(child, path) for child in node.children)

    (row,) = report("--no-children", "-s", "dso", "-g", f"graph,0,{order},period")
    assert sum(check(node, ()) for node in row.tree.children) == len(through)


def test_no_node_outweighs_its_entry(periods):
    for row in report("-s", "dso,sym", "-g", "graph,0,address"):
        assert row.percent("Children") <= 100
        for node in row.tree.walk():
            whole = node.percent if node.value else row.percent("Children")
            shares = [child.percent for child in node.children if child.value]
            assert sum(shares) <= whole + 0.005 * (len(shares) + 1)


@pytest.mark.parametrize("command", ["report -s dso,sym,srcline -g address,0",
                                     "script -F +srcline"])
def test_output_is_the_same_for_any_number_of_threads(periods, command):
    assert len({backtrail(*command.split(), "-j", jobs).stdout for jobs in [1, 2, 7]}) == 1
