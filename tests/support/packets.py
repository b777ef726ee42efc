"""Recordings as Intel's tracing hardware would make them. Packets follow Intel's manual."""
import struct

from .perfdata import CPU, IDENTIFIER, IP, TID, TIME, Event, Recording

AUX, ITRACE_START, AUXTRACE_INFO, AUXTRACE = 11, 12, 70, 71
PMU = 8
TSC_BIT = 1 << 10
EXCLUDE_KERNEL, SAMPLE_ID_ALL = 5, 18

PSB, PSB_END, OVERFLOW, MODE_64, PAD = b"\x02\x82" * 8, b"\x02\x23", b"\x02\xf3", b"\x99\x01", b"\0"
DISABLE = b"\x01"


def with_address(header, address, size=6):
    """Of 6 bytes it is sign-extended; a shorter one keeps the last address's high bytes."""
    return bytes([header | {2: 1, 4: 2, 6: 3, 8: 6}[size] << 5]) + struct.pack("<Q", address)[:size]


def target(address, size=6):
    return with_address(0x0d, address, size)


def enable(address):
    return with_address(0x11, address)


def source(address):
    return with_address(0x1d, address)


def outcomes(letters):
    """T for taken, N for not."""
    bits = int("1" + letters.replace("T", "1").replace("N", "0"), 2)
    return bytes([bits << 1]) if len(letters) <= 6 else b"\x02\xa3" + struct.pack("<Q", bits)[:6]


def clock(time):
    return b"\x19" + struct.pack("<Q", time)[:7]


def sync(address=None, time=None):
    return (PSB + (clock(time) if time else b"") + MODE_64 + (source(address) if address else b"") +
            PSB_END)


class HardwareTrace(Recording):
    """Its counter runs in nanoseconds."""

    def __init__(self, kind="intel_pt", per_cpu=False, snapshots=False):
        fields = IP | TID | TIME | IDENTIFIER | (CPU if per_cpu else 0)
        super().__init__(Event(f"{kind}//u", fields, PMU, TSC_BIT if per_cpu else 0, 1,
                               flags=(EXCLUDE_KERNEL, SAMPLE_ID_ALL)), comm=None)
        settings = [PMU, 0, 1, 0, per_cpu]
        if kind == "intel_pt":
            settings += [TSC_BIT, 1 << 11, 2 * per_cpu, snapshots, per_cpu]
        else:
            settings += [snapshots]
        self.add(AUXTRACE_INFO, self.pack("II", 1 if kind == "intel_pt" else 2, 0) +
                 self.words(settings))
        self.offsets = {}
        self.comm("program")

    def start(self, pid=100, cpu=0, time=None):
        self.add_with_identity(ITRACE_START, self.pack("ii", pid, pid), pid=pid, cpu=cpu, time=time)

    def buffer(self, *packets, tid=100, cpu=-1, overran=False, offset=None):
        data = b"".join(packets)
        if offset is None:
            offset = self.offsets.get((tid, cpu), 0)
        self.offsets[tid, cpu] = offset + len(data)
        self.add_with_identity(AUX, self.words([offset, len(data), overran]), cpu=max(cpu, 0))
        data += bytes(-len(data) % 8)
        index = list(self.offsets).index((tid, cpu))
        self.add(AUXTRACE, self.pack("QQQIiiI", len(data), offset, self.time, index, tid, cpu, 0))
        self.records[-1] += data
