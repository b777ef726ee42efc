"""What a job cannot go below, what a second thread gains, and what the cache gains."""
import ctypes
import re
import subprocess
import tempfile
import time
from pathlib import Path

from measure import ROUNDS, median, once, print_head, print_row
from workloads import SOURCE_LINES, recording

JOBS = [(SOURCE_LINES, "jvm-dwarf"), ("report --stdio", "jvm-dwarf"),
        ("report --stdio", "python-dwarf"),
        ("report --stdio", "jvm-fp"),
        ("report --stdio --no-inline --no-children -g none", "jvm-fp"),
        ("script --no-inline", "jvm-fp")]
COMPRESSION_HEADER = 24  # Elf64_Chdr


def largest_debug_file(backtrail: Path, data: Path) -> Path:
    listing = subprocess.check_output([backtrail, "buildid-list", "-i", data], text=True)
    files = [Path(f"/usr/lib/debug/.build-id/{line[:2]}/{line[2:40]}.debug")
             for line in listing.splitlines()]
    return max(filter(Path.exists, files), key=lambda path: path.stat().st_size)


def seconds_to_inflate(debug_file: Path) -> float:
    """Its .debug_info, with libdeflate. That is one stream, so threads cannot share the work."""
    headers = subprocess.run(["readelf", "-SW", debug_file], capture_output=True, text=True).stdout
    offset, size = (int(number, 16) for number in
                    re.findall(r"\.debug_info +PROGBITS +\w+ (\w+) (\w+)", headers)[0])
    section = debug_file.read_bytes()[offset:offset + size]
    stream = section[COMPRESSION_HEADER:]
    inflated = ctypes.create_string_buffer(int.from_bytes(section[8:16], "little"))
    library = ctypes.CDLL("libdeflate.so.0")
    library.libdeflate_alloc_decompressor.restype = ctypes.c_void_p
    state = ctypes.c_void_p(library.libdeflate_alloc_decompressor())
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        if library.libdeflate_zlib_decompress(state, stream, ctypes.c_size_t(len(stream)), inflated,
                                              ctypes.c_size_t(len(inflated)), None):
            raise SystemExit(f"{debug_file}: its .debug_info is not compressed with zlib")
        times.append(time.perf_counter() - start)
    return min(times)


def run(backtrail: Path, work: Path) -> None:
    print_head("command", "recording", "reading the file", "inflating", "1 thread",
               "gain of a second thread", figures_from=2)
    for command, name in JOBS:
        data = recording(work, name)
        one, two = (median([backtrail, *command.split(), "-i", data, "-j", jobs]) for jobs in "12")
        inflating = ("-" if "--no-inline" in command else
                     f"{seconds_to_inflate(largest_debug_file(backtrail, data)):.2f} s")
        print_row(f"`{command}`", name, f"{median(['cat', data]).seconds:.2f} s", inflating,
                  f"{one.seconds:.2f} s", two.against(one))

    print()
    print_head("jvm-dwarf, after a first run of the command with source lines", "cost",
               "of the first run")
    data = recording(work, "jvm-dwarf")
    first_run = [str(backtrail), *SOURCE_LINES.split(), "-i", str(data)]
    first = median(first_run)
    with tempfile.TemporaryDirectory() as cache:
        once(first_run, cache=Path(cache))
        for command in ["report --stdio --no-children -s sym,srcfile -g none",
                        "report --stdio --no-children -s comm,srcline"]:
            again = median([backtrail, *command.split(), "-i", data], cache=Path(cache))
            print_row(f"`{command}`", again, f"{again.seconds / first.seconds:.0%}")
