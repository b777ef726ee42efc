"""Recordings of fixtures/export_program.c with known truth, for `export` and `diff`."""
import base64
import gzip
import json
import os
import re
import struct

import pytest

from .binaries import Binary
from .perfdata import (CALLCHAIN, CONTEXT_USER, ID, PLAIN, RAW, Branch, Event, Recording,
                       branch_event)
from .programs import FIXTURES, backtrail, need, run
from .reports import line_of

SOURCE = FIXTURES / "export_program.c"
FLAGS = ("-O1", "-g", "-fno-omit-frame-pointer")
MOVED_BY = 7

large = pytest.mark.skipif(not os.environ.get("BACKTRAIL_TEST_ALL"),
                           reason="it needs a large outside program; `make test-all` runs it")


def line(marker):
    return line_of(SOURCE, marker)


def clock_event(fields=CALLCHAIN):
    return Event("cpu-clock", PLAIN | fields, type=1)


class Program(Binary):
    """The fixture, with the link-time addresses that the recordings are made of."""

    def __init__(self, path):
        super().__init__(path)
        self.in_mix = self.address_in("leaf", "mix")
        self.in_other = self["other"]
        self.test = next(each for each in self.instructions("choose") if each.mnemonic[0] == "j")
        self.choose_call = self.call("main", "choose")
        self.leaf_call = self.call("choose", "leaf")
        self.dispatch = next(each for each in self.instructions("main")
                             if each.mnemonic == "call" and "*" in each.operands)

    def address_in(self, symbol, function):
        addresses = [each.address for each in self.instructions(symbol)]
        return next(address for address, frames in zip(addresses, self.inline_chains(addresses))
                    if frames[0].function == function)

    def stacks(self):
        """Chains by their folded spelling."""
        return {"main;choose;leaf;mix_[i]": [self.in_mix, self.leaf_call.end, self.choose_call.end],
                "main;leaf;mix_[i]": [self.in_mix, self.dispatch.end],
                "main;other": [self.in_other, self.dispatch.end],
                "main;choose": [self.test.address, self.choose_call.end]}


def build_moved(folder):
    """Another build, under another name, with its code at other lines and addresses."""
    (folder / "moved.c").write_text("\n" * MOVED_BY + SOURCE.read_text())
    run("gcc", *FLAGS, "-falign-functions=128", "moved.c", "-o", "version2", cwd=folder)
    return Program(folder / "version2")


# Stack: (samples, the period of each). By count the order would be another than by period.
USUAL = {"main;choose;leaf;mix_[i]": (2, 2500), "main;leaf;mix_[i]": (5, 500),
         "main;other": (3, 500), "main;choose": (10, 100)}


def sampled(program, counts=USUAL, host=None, event=None, **load):
    recording = Recording(event or clock_event())
    if host:
        recording.features[3] = recording.string(host)
    loaded = recording.load(program, **load)
    for stack, (samples, period) in counts.items():
        chain = [loaded[address] for address in program.stacks()[stack]]
        for _ in range(samples):
            recording.sample(chain[0], chain, period=period)
    return recording


def branched(program, taken, not_taken, mispredicted=0, host=None, flags=True):
    """Calls of `choose` in which its test jumps, or does not and so reaches the next branch."""
    recording = Recording(branch_event())
    if host:
        recording.features[3] = recording.string(host)
    at = recording.load(program)
    test = program.test
    after = next(each for each in program.instructions("choose")
                 if each.address > test.address and each.mnemonic in ("call", "ret", "jmp"))
    onward = program.choose_call.end if after.mnemonic == "ret" else after.target

    def branch(source, target, predicted=True):
        return Branch(at[source], at[target], predicted if flags else None, 5 * flags)

    entry = branch(program.choose_call.address, "choose")
    for number in range(taken):
        jump = branch(test.address, test.target, number >= mispredicted)
        recording.sample(at[test.target], branches=[jump, entry])
    for _ in range(not_taken):
        recording.sample(at[onward], branches=[branch(after.address, onward), entry])
    return recording


def export(form, *arguments, **options):
    return backtrail("export", "--format", form, *arguments, **options).stdout


def in_llvm_order(profile):
    return run(need("llvm-profdata-19"), "merge", "--sample", "--text", profile, "-o", "-").stdout


def folded(*arguments):
    rows = [row.rsplit(" ", 1) for row in export("folded", *arguments).splitlines()]
    assert len(rows) == len({stack for stack, _ in rows})
    return {stack: int(period) for stack, period in rows}


def data_of(*options, input=None):
    """The JSON inside a web report."""
    return data_in(export("html", *options, input=input, binary=True).decode())


def data_in(page):
    (packed,) = re.findall(r'id="data"[^>]*>([^<]*)<', page)
    return gzip.decompress(base64.b64decode(packed)).decode()


def rows(*arguments):
    return [json.loads(row) for row in export("jsonl", *arguments).splitlines()]


def waiting(program):
    """`other` computes, and `mix` is blocked for 3 s below one caller and for 1 s below another."""
    recording = Recording(Event("cpu-clock", PLAIN | ID | CALLCHAIN, type=1),
                          Event("offcpu-time", PLAIN | ID | RAW, type=1, config=10))
    at = recording.load(program)
    chains = {name: [at[address] for address in chain] for name, chain in program.stacks().items()}
    recording.sample(chains["main;other"][0], chains["main;other"])
    for stack, seconds in ("main;choose;leaf;mix_[i]", 3), ("main;leaf;mix_[i]", 1):
        raw = struct.pack("<ii", 100, 100) + recording.words(
            [seconds * 10**9, 1 + len(chains[stack]), CONTEXT_USER, *chains[stack], 0])
        recording.sample(chains[stack][0], event=1, period=1, raw=raw)
    return recording
