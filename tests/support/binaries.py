"""What binutils and LLVM say about a binary: the oracles for addresses, names and lines."""
import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from .programs import need, run


@dataclass
class Instruction:
    address: int
    end: int
    mnemonic: str
    operands: str

    @property
    def target(self):
        """Of a direct branch."""
        return int(self.operands.split()[0], 16)


@dataclass
class Frame:
    function: str
    file: str  # without its folder
    line: int
    first_line: int = field(default=0, compare=False)  # of the function


class Binary:
    def __init__(self, path):
        self.path = Path(path)
        headers = run("readelf", "-hlnW", path).stdout
        self.is_relocatable = bool(re.search(r"Type: +DYN", headers))
        self.build_id = (re.findall(r"Build ID: (\w+)", headers) or [None])[0]
        self.code_segments = [tuple(int(number, 16) for number in segment) for segment in
                              re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ [R ][W ]E", headers)]

    @cached_property
    def symbols(self):
        """Linker name: (address, size)."""
        listing = run("nm", "-S", self.path).stdout
        rows = re.findall(r"^(\w+) (?:(\w{2,}) )?\w (\S+)$", listing, re.M)
        return {name: (int(address, 16), int(size or "0", 16)) for address, size, name in rows}

    def __getitem__(self, symbol):
        return self.symbols[symbol][0]

    def instructions(self, symbol):
        start, size = self.symbols[symbol]
        listing = run("objdump", "-d", "--no-show-raw-insn", f"--start-address={start}",
                      f"--stop-address={start + size}", self.path).stdout
        rows = re.findall(r"^ *(\w+):\t(?:notrack |bnd |repz )?(\S+) *(.*)$", listing, re.M)
        ends = [int(row[0], 16) for row in rows[1:]] + [start + size]
        return [Instruction(int(address, 16), end, mnemonic, operands)
                for (address, mnemonic, operands), end in zip(rows, ends)]

    def call(self, caller, callee):
        """The first call in `caller` whose operand names `callee`."""
        return next(instruction for instruction in self.instructions(caller)
                    if instruction.mnemonic == "call" and f"<{callee}" in instruction.operands)

    def inline_chains(self, addresses):
        """For each address, its frames from the innermost on."""
        answer = run(need("llvm-symbolizer-19"), "-i", "--output-style=JSON", "--obj", self.path,
                     input="".join(f"{address:#x}\n" for address in addresses).encode()).stdout
        return [[Frame(frame["FunctionName"], Path(frame["FileName"]).name, frame["Line"],
                       frame["StartLine"])
                 for frame in json.loads(line)["Symbol"]] for line in answer.splitlines()]

    def frames(self, address):
        return self.inline_chains([address])[0]
