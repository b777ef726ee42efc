"""Real registers and stacks, for every instruction of a small program."""
import re
import struct
from pathlib import Path

from .binaries import Binary
from .named import made_here
from .perfdata import CALLCHAIN, PLAIN, REGS_USER, STACK_USER, Event, Recording
from .programs import run

# The kernel's number for each of the first registers of a ucontext.
X86_NUMBERS = [16, 17, 18, 19, 20, 21, 22, 23, 5, 4, 6, 1, 3, 0, 2, 7, 8]
SP, PC = 7, 8


def with_copies(size, mask=0xff01ff, **options):
    return Recording(Event(fields=PLAIN | CALLCHAIN | REGS_USER | STACK_USER, user_registers=mask,
                           stack_size=size), **options)


class Stepped:
    """The registers and stack at every instruction of a run of stacks_stepped.c."""

    def __init__(self, path, *arguments, folder="."):
        self.binary = Binary(path)
        listing = run(path, *arguments, cwd=folder).stdout
        self.maps = [(int(start, 16), int(end, 16), rights, int(offset, 16), name.strip())
                     for start, end, rights, offset, name in re.findall(
                         r"^(\w+)-(\w+) (\S+) (\w+) \S+ \d+ (.*)$", listing, re.M)]
        self.steps = []
        data, at = Path(folder, "steps").read_bytes(), 0
        while at < len(data):
            *registers, size = struct.unpack_from("18Q", data, at)
            at += 18 * 8 + size
            self.steps.append((dict(zip(X86_NUMBERS, registers)), data[at - size:at]))

    def write(self, size=None, steps=None, path="perf.data"):
        size = size or max(len(stack) for _, stack in self.steps) + 8
        recording = made_here(with_copies(size))
        for start, end, rights, offset, name in self.maps:
            recording.mmap(name or "//anon", start, end - start, offset,
                           protection=5 if "x" in rights else 3)
        for registers, stack in steps or self.steps:
            recording.sample(registers[PC], registers=registers, stack=stack[:size])
        recording.write(path)

    def calls(self):
        """The return addresses of each step's calls, from watching them made: no CFI is used."""
        pending, before = [], None
        for registers, stack in self.steps:
            pending = [(address, slot) for address, slot in pending if slot >= registers[SP]]
            top = struct.unpack_from("Q", stack)[0]
            if (before and registers[SP] == before[SP] - 8 and 0 < top - before[PC] <= 7 and
                    registers[PC] != top):
                pending.insert(0, (top, registers[SP]))
            before = registers
            yield [address for address, _ in pending]
