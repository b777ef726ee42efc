"""Every command gives the same output on any number of threads. `make test-threads` adds TSan."""
import random

import pytest

from support import named
from support.binaries import Binary
from support.perfdata import BRANCH_ANY, BRANCH_STACK, CALLCHAIN, PLAIN, Branch, Event, Recording
from support.programs import backtrail
from support.stepped import Stepped


@pytest.fixture(scope="module")
def recordings(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("threads")
    chance = random.Random(1)
    recording = Recording(Event(fields=PLAIN | CALLCHAIN | BRANCH_STACK, branch_filter=BRANCH_ANY))
    places = []
    for flags in ("-gz", "-gsplit-dwarf", "-gz"):
        binary = Binary(build("names_inlines.cpp", "-O2", "-g", flags))
        loaded = recording.load(binary, base=(len(places) + 1) << 32)
        places += [loaded[address] for address in named.code_addresses(binary)]
    for number in range(12000):
        chain = chance.choices(places + [8], k=4)
        recording.sample(chain[0], chain, [Branch(*chance.choices(places, k=2), True, 2)] * 2)
        if number % 1000 == 0:
            recording.mmap("//anon", 4096 * number, 4096)
            recording.finish_round()
    recording.write(folder / "chains", "zstd")
    stepped = Stepped(build("stacks_stepped.c", "-O2", "-g"), folder=folder)
    stepped.write(size=2048, steps=stepped.steps * (4000 // len(stepped.steps) + 1),
                  path=folder / "copies")
    backtrail("archive", folder / "chains", "-o", folder / "packed")
    return folder


@pytest.mark.parametrize("command", [
    "report --stdio -i copies",
    "report --stdio -i packed --no-branch-stack -s sym,srcline -g address",
    "report --stdio -i chains --branch-history", "report --stdio -i chains -b", "script -i copies",
    "script -i chains -F +srcline,+brstacksym", "doctor -i copies", "doctor -i chains --json",
    "branches -i chains", "archive copies -o -", "diff copies chains"])
def test_the_same_on_any_number_of_threads(recordings, command):
    one, many = (backtrail(*command.split(), "-j", threads, cwd=recordings, binary=True)
                 for threads in (1, 4))
    assert one.stdout and (one.stdout, one.stderr) == (many.stdout, many.stderr)
