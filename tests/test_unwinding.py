"""Stacks: unwinding copies, and what reports make of chains that are cut or hold garbage."""
import re
import struct

import pytest

from support import named
from support.binaries import Binary
from support.named import chains_by, findings, with_chains
from support.programs import backtrail, need, run
from support.stepped import PC, Stepped, with_copies


def unwound():
    """For each sample in order, the low bits and names of its frames."""
    output = backtrail("script", "-F", "tid,ip,sym", "--no-inline").stdout
    return [[(int(line.split()[0], 16) % 4096, line.split()[1]) for line in sample.splitlines()[1:]]
            for sample in output.strip().split("\n\n")]


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O2 -Wl,-z,lazy"), ("gcc", "-O0"), ("gcc", "-O2 -static"),
    ("gcc", "-O2 -g -fno-asynchronous-unwind-tables"),
    ("clang-19", "-O2 -fuse-ld=lld -fno-plt"), ("clang-19", "-O2 -fuse-ld=mold -fno-plt")])
def test_every_instruction_unwinds_to_its_true_callers(build, compiler, flags):
    stepped = Stepped(build("stacks_stepped.c", "-Wl,-z,now", *flags.split(), compiler=compiler))
    stepped.write()
    stacks = unwound()
    assert len(stacks) == len(stepped.steps) > 100
    for frames, calls in zip(stacks, stepped.calls()):
        symbols = [name for _, name in frames]
        assert symbols[-1] == "_start" and symbols.index("main") == len(calls), frames
        assert [address for address, _ in frames[1:len(calls) + 1]] == [
            (address - 1) % 4096 for address in calls]
    assert "[vdso]" in chains_by("dso")
    assert "[truncated]" not in backtrail("report", "--stdio").stdout


def test_signal_frames(build):
    Stepped(build("stacks_stepped.c", "-O2"), "fault").write()
    stacks = [[name for _, name in frames] for frames in unwound()]
    assert {tuple(names[:names.index("main")]) for names in stacks} == {
        ("on_fault", "__restore_rt", "faults"), ("leaf", "on_fault", "__restore_rt", "faults")}


def test_frame_pointers_serve_where_there_are_no_rules(build):
    stepped = Stepped(build("stacks_stepped.c", "-O0", "-fno-asynchronous-unwind-tables"))
    call = stepped.binary.call("saves_registers", "leaf").address
    stepped.write(steps=[step for step in stepped.steps if step[0][PC] == call +
                         stepped.maps[0][0]])
    names = [name for _, name in unwound()[0]]
    assert names[:4] == ["saves_registers", "grows_its_frame", "realigns", "main"]
    assert names[-1] == "_start"


def test_a_cut_stack_says_so_and_doctor_knows_the_size_it_needs(build):
    stepped = Stepped(build("stacks_stepped.c", "-O2", "-Wl,-z,now"))
    stepped.write(size=64)
    chains = sum(chains_by("dso", label="function").values(), [])
    assert len(chains) == len(stepped.steps) and {chain[-1] for chain in chains} == {"[truncated]"}
    assert "100.0% of the samples have a truncated stack" in backtrail("report", "--stdio").stderr
    assert "[truncated]" not in backtrail("script").stdout
    assert "[truncated]" not in backtrail("report", "--stdio", "--max-stack", "1").stdout
    stepped.write(size=int(re.search(r"dwarf,(\d+)", findings()["cut-by-copy"]["cure"])[1]))
    assert "cut-by-copy" not in findings()


def test_unwinding_stops_at_a_missing_file(build):
    stepped = Stepped(build("stacks_stepped.c", "-O2", "-Wl,-z,now"))
    stepped.maps = [(*mapping[:4], mapping[4].replace("libc", "gone")) for mapping in stepped.maps]
    stepped.write()
    assert "gone.so" in findings()["no-unwind-rule"]["object"]
    assert {chain[-1] for chain in chains_by("dso")["stacks_stepped"]} == {"[truncated]"}


@pytest.mark.parametrize("flags", ["-fomit-frame-pointer", "-mbranch-protection=standard",
                                   "-fno-asynchronous-unwind-tables -fno-unwind-tables -g"])
@pytest.mark.parametrize("signal", [False, True])
def test_aarch64(build, flags, signal):
    path = build("stacks_aarch64.c", "--target=aarch64-linux-gnu", "-O2", "-nostdlib", "-static",
                 "-fuse-ld=lld", f"-DSIGNAL={signal:d}", *flags.split(), compiler="clang-19")
    state = run(need("qemu-aarch64"), "-cpu", "max", path, binary=True).stdout
    registers = dict(enumerate(struct.unpack_from("33Q", state)))
    recording = with_copies(16384, 2**33 - 1, arch="aarch64")
    recording.load(Binary(path))
    recording.sample(registers[32], registers=registers, stack=state[33 * 8:])
    recording.write()
    assert chains_by("dso", label="function") == {
        "stacks_aarch64": [["leaf", "middle", "outer", *["handler", "restorer", "faults"] * signal,
                            "begin", "_start"]]}


@pytest.fixture
def program(build):
    return Binary(build("stacks_stepped.c", "-O1", "-fno-omit-frame-pointer", "-no-pie"))


def test_garbage_folds_into_one_frame_for_each_object(program):
    recording = with_chains()
    recording.load(program)
    recording.mmap("[heap]", 0x10000000, 0x100000, protection=3)
    called = program.call("saves_registers", "leaf")
    after_no_call = program.instructions("realigns")[2].address
    for n in range(1, 200):
        recording.sample(called.address, [called.address, n, 7 * n, 0x10000000 + n])
    recording.sample(called.address, [called.address, program["realigns"]])  # a function pointer
    recording.sample(called.address, [called.address, 9, after_no_call, called.end])
    recording.write()
    chains = chains_by("sym", label="function")["[.] saves_registers"]
    assert {tuple(chain[1:]) for chain in chains} == {
        ("[unknown]", "[unknown]"), ("[unknown]",), ("[unknown]", "[unknown]", "saves_registers")}
    rows = backtrail("report", "--stdio", "--children", "-g", "none", "-s", "dso,sym").stdout
    assert sorted(re.findall(r"(\S+) +\[\.\] \[unknown\]", rows)) == [
        "[heap]", "[unknown]", "stacks_stepped"]
    assert "0x100000c7" in backtrail("report", "--stdio", "--children", "-s", "addr").stdout
    assert " 100000c7 " in backtrail("script").stdout


def test_a_chain_at_the_kernel_s_limit_is_truncated(program):
    recording = with_chains()
    recording.load(program)
    called = program.call("saves_registers", "leaf")
    for depth in (126, 127):
        recording.sample(called.address, [called.address] + [called.end] * (depth - 1))
    recording.write()
    chains = chains_by("sym", label="function")["[.] saves_registers"]
    assert sorted((len(chain), chain[-1]) for chain in chains) == [
        (126, "saves_registers"), (128, "[truncated]")]
    assert findings()["cut-by-depth"]["samples"] == 1


def test_doctor_tells_skipped_callers_from_missing_frame_pointers(build, program):
    without = Binary(build("stacks_stepped.c", "-O1", "-fomit-frame-pointer", "-fPIE", "-pie"))
    recording = with_chains()
    recording.load(program)
    other = recording.load(without, path=without.path)
    from_main = program.call("main", "realigns").end
    framed = program.call("saves_registers", "leaf").address
    for chain, count in [([framed, from_main], 5), ([program["leaf"], from_main], 3),
                         ([framed, other[without.call("saves_registers", "leaf").end], 5], 2)]:
        for _ in range(count):
            recording.sample(chain[0], chain)
    recording.write()
    found = named.findings()
    assert found["skipped-callers"]["percent"] == 30
    assert (found["no-frame-pointers"]["percent"], found["no-frame-pointers"]["object"]) == (
        20, str(without.path))


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O2"), ("gcc", "-O0"), ("gcc", "-Os -fno-omit-frame-pointer"),
    ("clang-19", "-O2 -fuse-ld=lld")])
def test_code_without_rules_is_followed_to_its_true_callers(build, compiler, flags):
    stepped = Stepped(build("stacks_stepped.c", "-Wl,-z,now", "-fno-asynchronous-unwind-tables",
                            *flags.split(), compiler=compiler))
    stepped.write()
    for frames, calls in zip(unwound(), stepped.calls(), strict=True):
        assert [address for address, _ in frames[1:len(calls) + 1]] == [
            (address - 1) % 4096 for address in calls], frames
