"""seeds.py FOLDER writes small, valid inputs for each fuzzer to FOLDER/TARGET."""
import io
import struct
import sys
import tarfile
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support import perfdata as p  # noqa: E402
from support.generated import JitDump  # noqa: E402
from support.programs import FIXTURES, run  # noqa: E402


def tar(members):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname, content = tarfile.LNKTYPE, content, b""
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return stream.getvalue().rstrip(b"\0") + bytes(1536)


def zstd(data):
    return run("zstd", "-c", "--no-check", f"--stream-size={len(data)}", input=data,
               binary=True).stdout


def recordings():
    copied = p.Event(fields=p.PLAIN | p.CALLCHAIN | p.REGS_USER | p.STACK_USER,
                     user_registers=0xff0fff, stack_size=64)
    everything = p.Event(fields=(1 << 19) - 1 - p.READ, branch_filter=p.BRANCH_ANY)
    calls = p.branch_event(p.CALLCHAIN, p.BRANCH_CALL_STACK | p.BRANCH_HW_INDEX)
    for events in ([copied], [everything, everything], [calls], [p.bts_event()]):
        for big_endian in (False, True):
            recording = p.Recording(*events, big_endian=big_endian)
            recording.kernel(build_id="ab" * 20)
            recording.kernel(0xffffffffc0000000, 4096, "/m.ko", 0)
            for number, path in enumerate(["/bin/x", "//anon", "[vdso]", "/jit-1.dump"]):
                recording.mmap(path, 0x1000 * (number + 1), 0x1000)
            recording.fork(101)
            recording.lost(2)
            for ip in (0x1010, 0x2020, p.KERNEL_START):
                recording.sample(ip, [ip, 0x1040, 7], [p.Branch(0x1020, 0x1000, True, 3)] * 3,
                                 addr=0x1080, registers={6: 0x9000, 7: 0x9000, 8: 0x2020},
                                 stack=recording.words([0x9010, 0x1050] * 4))
                recording.finish_round()
            recording.exit(101)
            yield from (recording.as_file(), recording.as_pipe(), recording.as_file(compress=True))
    yield zstd(tar({"perf.data": recording.as_file()}))


def binaries():
    small = ["-O2", "-nostdlib", "-shared", "-fPIC", "-fuse-ld=lld",
             "-Wl,-z,norelro,--no-rosegment"]
    arm = "--target=aarch64-linux-gnu"
    with tempfile.TemporaryDirectory() as folder:
        for compiler, source, *flags in [
                ("gcc", "names_plain.c", "-gdwarf-2", *small),
                ("gcc", "names_plain.c", "-gdwarf-5", "-fcf-protection", *small),
                ("gcc", "names_plain.c", "-g", "-gz", "-fno-asynchronous-unwind-tables", *small),
                ("gcc", "names_kernel.c", "-g", "-O2", "-c"),
                ("clang-19", "names_plain.c", "-gdwarf-4", "-m32", *small),
                ("clang-19", "names_plain.c", "-g", arm, *small),
                ("clang-19", "names_kernel.c", "-g", "-O2", "-c", "-gsplit-dwarf=single"),
                ("g++", "names_lambdas.cpp", "-g", *small),
                ("clang++-19", "names_lambdas.cpp", "-g", *small)]:
            run(compiler, FIXTURES / source, *flags, "-o", "seed", cwd=folder)
            yield Path(folder, "seed").read_bytes()
        table = struct.pack("<I4B8Q5I", 0xfffffff1, 0, 0, 1, 8, 1, 0, 0x1000, 92, 0, 0, 0, 72,
                            0, 12, 16, 0, 0)
        Path(folder, "part").write_bytes(table + b"main.f\0")
        run("llvm-objcopy-19", "--strip-debug", "--add-section=.gopclntab=part", "seed", cwd=folder)
        yield Path(folder, "seed").read_bytes()
        # A skeleton and its package in one file, which the target opens in both roles.
        run("clang-19", FIXTURES / "names_plain.c", "-g", "-gsplit-dwarf", *small, "-o", "seed",
            cwd=folder)
        run("llvm-dwp-19", "-e", "seed", "-o", "seed.dwp", cwd=folder)
        for name in ("info.dwo", "abbrev.dwo", "str.dwo", "str_offsets.dwo", "rnglists.dwo",
                     "cu_index"):
            run("llvm-objcopy-19", f"--dump-section=.debug_{name}=part", "seed.dwp", cwd=folder)
            run("llvm-objcopy-19", f"--add-section=.debug_{name}=part", "seed", cwd=folder)
        yield Path(folder, "seed").read_bytes()


def lists():
    dump = JitDump()
    dump.load(5, 0x1000, b"\x90" * 8, "f", [(0x1000, "a.js", 3), (0x1004, None, 4)])
    dump.move(6, 0x2000, 0)
    dump.load(7, 0x1004, b"\xc3" * 8, "g")
    packed = tar({"perf.data": b"x" * 600, "link": "perf.data", "long" * 40: b"y"})
    for reader, *inputs in [
            (0, b"1000 20 a b\n0x1010 0x8 c\r\n"), (1, b"ff00 T _text\nff10 t f\t[m]\n"),
            (2, dump.bytes), (4, b"\xef\xbb\xbfa\tb\r\n\xe9\x1b\n", b"\xff\xfea\0\n\0"),
            (3, b"_ZN1a1bIJiSt6vectorIPFvRKS0_EEEEEDTcl1fEET_", b"_ZN1a1b17h0123456789abcdefE",
             b"_RINvNtCs1_1a1b1cFG_RL0_hEuDNtB2_1dEL_Kj1_EB4_"),
            (5, packed, zstd(packed[:700]) + zstd(packed[700:]))]:
        yield from (struct.pack("B", reader) + content for content in inputs)


if __name__ == "__main__":
    for target, seeds in {"recording": recordings, "binary": binaries, "lists": lists}.items():
        corpus = Path(sys.argv[1], target)
        corpus.mkdir(parents=True, exist_ok=True)
        for index, seed in enumerate(seeds()):
            (corpus / f"seed-{index}").write_bytes(seed)
