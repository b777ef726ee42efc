"""What `backtrail report` makes of addresses, in a form that can be compared with an oracle's."""
import json
import os
import re

from .binaries import Binary, Frame
from .perfdata import CALLCHAIN, PLAIN, Event, Recording
from .programs import backtrail, need, run


def with_chains(**options):
    return Recording(Event(fields=PLAIN | CALLCHAIN), **options)


def made_here(recording):
    recording.features[3] = recording.string(os.uname().nodename)
    recording.features[4] = recording.string(os.uname().release)
    return recording


def sampled_at(binary, addresses, recording=None, **options):
    """Writes perf.data with one sample at each address of a Binary."""
    recording = recording or with_chains()
    loaded = recording.load(binary, **options)
    for address in addresses:
        recording.sample(loaded[address], chain=[loaded[address]])
    recording.write()
    return recording


def chains_by(key, *options, label="srcline", **run_options):
    """Each entry's value of `key`, with its chains: lists of labels, innermost first."""
    output = backtrail("report", "--stdio", "--no-children", "-F", key, "-t", "\t", "-g",
                       f"folded,0,callee,{label},count", *options, **run_options).stdout
    entries, entry = {}, None
    for line in output.splitlines():
        if chain := re.match(r"(\d+) (.*)", line):
            entries[entry] += [chain[2].split("\t")] * int(chain[1])
        elif line.strip() and not line.startswith("#"):
            entry = line.strip()
            entries[entry] = []
    return entries


def frames_by_address(*options, key="addr", **run_options):
    def parse(label):
        placed = re.fullmatch(r"(.*) (\S+):(\d+)", label.removesuffix(" (inlined)"))
        return (Frame(placed[1], placed[2].split("/")[-1], int(placed[3])) if placed else
                Frame(re.sub(r"\+0x\w+$| \(inlined\)$", "", label), "", 0))
    return {int(address, 16): [parse(label) for label in chains[0]]
            for address, chains in chains_by(key, *options, **run_options).items()}


def names(*options, **run_options):
    """The symbol of each sampled run-time address, in the order of those; None without one."""
    output = backtrail("report", "--stdio", "--no-children", "-g", "none", "--no-inline", "-F",
                       "ip,sym", "-t", "\t", *options, **run_options).stdout
    rows = sorted((int(address, 16), name.strip()) for address, name in
                  re.findall(r"^ *(0x\w+) *\t\[.\] (.*)$", output, re.M))
    return [None if name.startswith("0x") else name for _, name in rows]


def findings(*options, **run_options):
    """Doctor's findings, the worst of each kind."""
    found = json.loads(backtrail("doctor", "--json", *options, **run_options).stdout)["findings"]
    return {finding["kind"]: finding for finding in reversed(found)}


def code_addresses(binary, sections=(".text",)):
    listing = run("objdump", "-d", "--no-show-raw-insn", *(f"-j{name}" for name in sections),
                  binary.path).stdout
    return [int(address, 16) for address, mnemonic in re.findall(r"^ *(\w+):\t(\S+)", listing, re.M)
            if not re.match("nop|int3|cs|data16|xchg", mnemonic)]


def without_parts_put_back(frames):
    """GCC describes the part of a function that it split off, and then inlined again, as a call of
    the function at its own name. That is one frame."""
    return [outer for inner, outer in zip([None, *frames], frames)
            if not (inner and inner.file == outer.file
                    and inner.first_line == outer.first_line == outer.line != 0)]


def assert_same_frames(found, addresses, oracle, least_depth=3):
    """`oracle` is a Binary with all its debug information."""
    depth = 0
    for address, expected in zip(addresses,
                                 map(without_parts_put_back, oracle.inline_chains(addresses))):
        if not any(frame.line for frame in expected):
            assert not any(frame.line for frame in found[address]), hex(address)
            continue
        places = [(frame.file if frame.line else "", frame.line) for frame in expected]
        assert [(frame.file, frame.line) for frame in found[address]] == places, hex(address)
        for ours, theirs in zip(found[address], expected):
            # Without a linkage name, LLVM gives just the last part of a name.
            stem = re.split(r"[<.]| \(\.", theirs.function)[0]
            is_alias = oracle.symbols.get(ours.function) == oracle.symbols.get(theirs.function, ())
            assert stem in ours.function or is_alias, (hex(address), ours, theirs)
        depth = max(depth, len(expected))
    assert depth >= least_depth


def assert_agrees_with_llvm(path, *options, oracle=None, sections=(".text",), least_depth=3):
    binary = Binary(path)
    oracle = Binary(oracle or path)
    addresses = code_addresses(oracle, sections)
    sampled_at(binary, addresses)
    assert_same_frames(frames_by_address(*options), addresses, oracle, least_depth)


def split_debug_file(binary, stripped, debug, *options):
    run(need("objcopy"), "--only-keep-debug", *options, binary, debug)
    run("strip", "-o", stripped, binary)


def by_build_id(root, build_id):
    path = root / ".build-id" / build_id[:2] / build_id[2:]
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
