"""Writes recordings whose truth is known. It shares no code with Backtrail's own writer.

    recording = Recording(Event(fields=PLAIN | CALLCHAIN))
    program = recording.load(Binary(path))
    recording.sample(program["leaf"], chain=[program["leaf"], program["main"] + 9], period=3)
    recording.write("perf.data")
"""
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

(IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK, REGS_USER,
 STACK_USER, WEIGHT, DATA_SRC, IDENTIFIER, TRANSACTION, REGS_INTR) = (1 << n for n in range(19))
PLAIN = IP | TID | TIME | PERIOD

KERNEL, USER = 1, 2
CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640
KERNEL_START = 0xffffffff81000000

BRANCH_ANY, BRANCH_CALL_STACK, BRANCH_TYPE_SAVE, BRANCH_HW_INDEX = 1 << 3, 1 << 11, 1 << 16, 1 << 17
SAMPLE_ID_ALL, DEFER_CALLCHAIN = 18, 38
MMAP, LOST, COMM, EXIT, FORK, SAMPLE, MMAP2, LOST_SAMPLES, SWITCH = 1, 2, 3, 4, 7, 9, 10, 13, 14
CALLCHAIN_DEFERRED = 22
ATTR, BUILD_ID, FINISHED_ROUND, FEATURE, COMPRESSED = 64, 67, 68, 80, 81


@dataclass
class Event:
    name: str = "cycles"
    fields: int = PLAIN
    type: int = 0
    config: int = 0
    period: int = 1000
    branch_filter: int = 0
    user_registers: int = 0  # a mask
    interrupt_registers: int = 0
    stack_size: int = 0
    flags: tuple = (SAMPLE_ID_ALL,)  # positions in the attribute's bit field
    attr_size: int = 128
    clock: int = 0


def branch_event(fields=0, branch_filter=BRANCH_ANY):
    return Event(fields=PLAIN | BRANCH_STACK | fields, branch_filter=branch_filter)


def bts_event():
    return Event("branches", IP | TID | TIME | ADDR | PERIOD, config=4, period=1)


@dataclass
class Branch:
    source: int
    target: int
    predicted: bool = None  # None: not recorded
    cycles: int = 0
    abort: bool = False
    in_transaction: bool = False
    type: int = 0
    speculation: int = 0

    def bit_fields(self):
        return [(self.predicted is False, 1), (self.predicted is True, 1), (self.in_transaction, 1),
                (self.abort, 1), (self.cycles, 16), (self.type, 4), (self.speculation, 2)]


class Loaded:
    """A binary in a process. Indexing by a symbol or a link-time address gives the run-time one."""

    def __init__(self, binary, base):
        self.binary, self.base = binary, base

    def __getitem__(self, where):
        return self.base + (self.binary[where] if isinstance(where, str) else where)


def padded(data, unit=8):
    return data + bytes(-len(data) % unit)


def encoded(text):
    return text if isinstance(text, bytes) else str(text).encode()


class Recording:
    """Records go to process 100 unless told otherwise, each a microsecond after the last."""

    def __init__(self, *events, big_endian=False, arch="x86_64", comm="program"):
        self.events = list(events) or [Event()]
        self.order = ">" if big_endian else "<"
        self.records = []
        self.build_ids = {}  # path: (hex, privilege level)
        self.features = {3: self.string("elsewhere"), 4: self.string("6.1.0"), 6: self.string(arch)}
        self.groups = []  # (name, index of the leader, number of members)
        self.time = 1_000_000_000
        self.sample_times = []
        if comm:
            self.comm(comm)

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, values):
        return self.pack(f"{len(values)}Q", *values)

    def string(self, text):
        data = padded(encoded(text) + b"\0", 64)
        return self.pack("I", len(data)) + data

    def bit_field_word(self, fields):
        """Compilers fill a word from its low end on little-endian machines, else from its top."""
        word = position = 0
        for value, width in fields:
            word |= int(value) << (position if self.order == "<" else 64 - position - width)
            position += width
        return word

    def tick(self, time):
        self.time = self.time + 1000 if time is None else time
        return self.time

    def framed(self, kind, body, misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def add(self, kind, body, misc=0):
        """Appends a record as it is."""
        self.records.append(self.framed(kind, body, misc))

    def add_with_identity(self, kind, body, misc=USER, pid=100, tid=None, time=None, cpu=0):
        event = self.events[0]
        parts = [(TID, self.pack("ii", pid, pid if tid is None else tid)),
                 (TIME, self.pack("Q", self.tick(time))), (ID, self.pack("Q", 1)),
                 (STREAM_ID, self.pack("Q", 1)), (CPU, self.pack("II", cpu, 0)),
                 (IDENTIFIER, self.pack("Q", 1))]
        if SAMPLE_ID_ALL in event.flags:
            body += b"".join(data for field, data in parts if event.fields & field)
        self.add(kind, body, misc)

    def comm(self, name, pid=100, tid=None, is_exec=False, time=None):
        body = self.pack("ii", pid, tid or pid) + padded(encoded(name) + b"\0")
        self.add_with_identity(COMM, body, USER | is_exec << 13, pid, tid, time)

    def task(self, kind, pid, tid, parent, time):
        time = self.tick(time)
        body = self.pack("iiiiQ", pid, parent, tid or pid, parent, time)
        self.add_with_identity(kind, body, 0, pid, tid, time)

    def fork(self, pid, tid=None, parent=100, time=None):
        self.task(FORK, pid, tid, parent, time)

    def exit(self, pid=100, tid=None, parent=1, time=None):
        self.task(EXIT, pid, tid, parent, time)

    def mmap(self, path, start, size, offset=0, pid=100, time=None, inode=0, build_id=None,
             protection=5):
        identity = (self.pack("B3x20s", len(build_id) // 2, bytes.fromhex(build_id)) if build_id
                    else self.pack("IIQQ", 0, 0, inode, 0))
        body = (self.pack("iiQQQ", pid, pid, start, size, offset) + identity +
                self.pack("II", protection, 2) + padded(encoded(path) + b"\0"))
        misc = USER | bool(build_id) << 14 | (not protection & 4) << 13
        self.add_with_identity(MMAP2, body, misc, pid, time=time)

    def kernel(self, start=KERNEL_START, size=1 << 24, path="[kernel.kallsyms]_text", offset=None,
               build_id=None):
        """Maps the kernel, or with another path and offset 0 a module."""
        body = self.pack("iiQQQ", -1, 0, start, size, start if offset is None else offset)
        self.add_with_identity(MMAP, body + padded(encoded(path) + b"\0"), KERNEL, -1, 0)
        if build_id:
            self.build_ids[str(path).removesuffix("_text")] = (build_id, KERNEL)

    def load(self, binary, base=None, pid=100, path=None, time=None):
        """Maps the code of a support.binaries.Binary, and lists its build id."""
        if base is None:
            base = 0x555500000000 + (len(self.build_ids) << 32) if binary.is_relocatable else 0
        path = path or binary.path
        for offset, address, size in binary.code_segments:
            slack = address % 4096
            self.mmap(path, base + address - slack, -(-(size + slack) // 4096) * 4096,
                      offset - slack, pid, time)
        if binary.build_id:
            self.build_ids[str(path)] = (binary.build_id, USER)
        return Loaded(binary, base)

    def lost(self, count):
        self.add_with_identity(LOST, self.words([1, count]), 0)

    def deferred_chain(self, cookie, chain, **identity):
        self.add_with_identity(CALLCHAIN_DEFERRED, self.words([cookie, len(chain), *chain]),
                               **identity)

    def finish_round(self):
        self.add(FINISHED_ROUND, b"")

    def registers(self, mask, values):
        """`values` maps the kernel's register numbers to contents; None stands for no registers."""
        if values is None:
            return self.words([0])
        return self.words([2] + [values.get(n, 0) for n in range(64) if mask >> n & 1])

    def sample(self, ip, chain=(), branches=(), period=1000, pid=100, tid=None, cpu=0, time=None,
               event=0, addr=0, mode=None, registers=None, stack=b"", hardware_index=0, raw=b"",
               weight=0, data_source=0, cookie=None):
        """`chain` starts at the sampled address, and gets its context markers here.
        `branches` are newest first."""
        spec = self.events[event]
        marked, context = [], None
        for address in chain:
            own = CONTEXT_KERNEL if address >> 63 else CONTEXT_USER
            marked += [address] if own == context else [own, address]
            context = own
        if cookie is not None:
            marked += [CONTEXT_DEFERRED, cookie]
        entries = [len(branches)] + [hardware_index] * bool(spec.branch_filter & BRANCH_HW_INDEX)
        for branch in branches:
            entries += [branch.source, branch.target, self.bit_field_word(branch.bit_fields())]
        raw = padded(bytes(4) + raw)[4:]
        copy = self.words([0])
        if stack:
            copy = (self.words([spec.stack_size]) + stack.ljust(spec.stack_size, b"\0") +
                    self.words([len(stack)]))
        self.sample_times.append(self.tick(time))
        parts = [(IDENTIFIER, self.words([event + 1])), (IP, self.words([ip])),
                 (TID, self.pack("ii", pid, pid if tid is None else tid)),
                 (TIME, self.words([self.time])), (ADDR, self.words([addr])),
                 (ID, self.words([event + 1])), (STREAM_ID, self.words([event + 1])),
                 (CPU, self.pack("II", cpu, 0)), (PERIOD, self.words([period])),
                 (CALLCHAIN, self.words([len(marked)] + marked)),
                 (RAW, self.pack("I", len(raw)) + raw), (BRANCH_STACK, self.words(entries)),
                 (REGS_USER, self.registers(spec.user_registers, registers)), (STACK_USER, copy),
                 (WEIGHT, self.words([weight])), (DATA_SRC, self.words([data_source])),
                 (REGS_INTR, self.registers(spec.interrupt_registers, registers))]
        self.add(SAMPLE, b"".join(data for field, data in parts if spec.fields & field),
                 mode or (KERNEL if ip >> 63 else USER))

    def attr(self, event):
        flags = self.bit_field_word([(bit in event.flags, 1) for bit in range(64)])
        data = self.pack("IIQQQQQIIQQQQIiQ", event.type, event.attr_size, event.config,
                         event.period, event.fields, 0, flags, 0, 0, 0, 0, event.branch_filter,
                         event.user_registers, event.stack_size, event.clock,
                         event.interrupt_registers)
        return data.ljust(event.attr_size, b"\0")[:event.attr_size]

    def build_id_records(self):
        return [self.framed(BUILD_ID, self.pack("i20sB3x", -1, bytes.fromhex(id), len(id) // 2) +
                            padded(encoded(path) + b"\0", 64), level | 1 << 15)
                for path, (id, level) in self.build_ids.items()]

    def all_features(self):
        features = dict(self.features)
        features[12] = self.pack("II", len(self.events), self.events[0].attr_size) + b"".join(
            self.attr(event) + self.pack("I", 1) + self.string(event.name) + self.words([index + 1])
            for index, event in enumerate(self.events))
        if any(event.fields & BRANCH_STACK for event in self.events):
            features[15] = b""
        if self.groups:
            features[17] = self.pack("I", len(self.groups)) + b"".join(
                self.string(name) + self.pack("II", leader, size)
                for name, leader, size in self.groups)
        if self.sample_times:
            features[21] = self.words([min(self.sample_times), max(self.sample_times)])
        return features

    def compressed(self, data):
        """One zstd frame, cut into records without regard to those inside."""
        frame = subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout
        return b"".join(self.framed(COMPRESSED, frame[at:at + 1000])
                        for at in range(0, len(frame), 1000))

    def as_file(self, records=None, compress=False, more_features=None):
        data = b"".join(self.records if records is None else records)
        features = self.all_features() | (more_features or {})
        if self.build_ids:
            features[2] = b"".join(self.build_id_records())
        if compress:
            data = self.compressed(data)
            features[27] = self.pack("5I", 0, 1, 1, 1, 1 << 24)
        ids = self.words(range(1, len(self.events) + 1))
        attrs = b"".join(self.attr(event) + self.words([104 + 8 * index, 8])
                         for index, event in enumerate(self.events))
        data_start = 104 + len(ids) + len(attrs)
        table, contents = b"", b""
        for number in sorted(features):
            at = data_start + len(data) + 16 * len(features) + len(contents)
            table += self.words([at, len(features[number])])
            contents += features[number]
        header = self.words([0x32454c4946524550, 104, self.events[0].attr_size + 16, 104 + len(ids),
                             len(attrs), data_start, len(data), 0, 0,
                             sum(1 << number for number in features), 0, 0, 0])
        return header + ids + attrs + data + table + contents

    def as_pipe(self):
        parts = [self.words([0x32454c4946524550, 16])]
        parts += [self.framed(ATTR, self.attr(event) + self.words([index + 1]))
                  for index, event in enumerate(self.events)]
        parts += [self.framed(FEATURE, self.words([number]) + padded(content))
                  for number, content in sorted(self.all_features().items())]
        return b"".join(parts + self.build_id_records() + self.records)

    def write(self, path="perf.data", form="file"):
        """`form` is file, zstd, pipe or directory."""
        path = Path(path)
        if form == "directory":
            path.mkdir()
            (path / "data").write_bytes(self.as_file([], more_features={24: self.words([1])}))
            for part in range(3):
                (path / f"data.{part}").write_bytes(b"".join(self.records[part::3]))
        else:
            path.write_bytes(self.as_pipe() if form == "pipe" else
                             self.as_file(compress=form == "zstd"))
        return path
