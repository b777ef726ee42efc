"""Writes jitdump files, after the kernel's jitdump-specification.txt."""
import struct


class JitDump:
    def __init__(self, order="<", flags=0):
        self.order = order
        self.loads = []
        self.bytes = self.pack("6I2Q", 0x4a695444, 1, 40, 62, 0, 100, 0, flags)

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def add(self, kind, time, body):
        self.bytes += self.pack("IIQ", kind, 16 + len(body), time) + body

    def load(self, time, address, code, name, lines=()):
        """`lines` are (address, file, line); a file of None repeats the one before."""
        if lines:
            self.add(2, time, self.pack("QQ", address, len(lines)) + b"".join(
                self.pack("Qii", at, line, 0) + (file.encode() if file else b"\xff") + b"\0"
                for at, file, line in lines))
        fields = self.pack("II4Q", 100, 100, address, address, len(code), len(self.loads))
        self.add(0, time, fields + name.encode() + b"\0" + code)
        self.loads.append((address, len(code)))

    def move(self, time, address, index):
        old, size = self.loads[index]
        self.add(1, time, self.pack("II5Q", 100, 100, address, old, address, size, index))
