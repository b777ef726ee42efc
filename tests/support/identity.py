"""The program of fixtures/identity, whose functions are hard to tell apart, or to keep together."""
import shutil

from .binaries import Binary
from .exports import clock_event
from .perfdata import Recording
from .programs import FIXTURES, run


class Namesakes:
    """The sources are copied: `own` holds the program's, and `vendor` beside it the others."""

    def __init__(self, folder, *flags):
        self.own = folder / "own"
        shutil.copytree(FIXTURES / "identity", self.own)
        (self.own / "vendor").rename(folder / "vendor")
        common = ("gcc", "-O2", "-fno-omit-frame-pointer", *(flags or ["-g"]))
        run(*common, "-shared", "-fPIC", folder / "vendor/library.c", "-o", folder / "libvendor.so")
        sources = [self.own / name for name in ("main.c", "a/util.c", "b/util.c")]
        run(*common, "-I", folder, *sources, folder / "libvendor.so", "-o", folder / "program")
        self.program = Binary(folder / "program")
        self.library = Binary(folder / "libvendor.so")

    def find(self, binary, text, within=""):
        """The instructions that hold `text`, as (start, end)."""
        listing = run("objdump", "-d", "-w", binary.path).stdout
        found, function = [], ""
        for row in listing.splitlines():
            parts = row.split("\t")
            if row.endswith(">:"):
                function = row.split("<")[1][:-2]
            elif len(parts) == 3 and text in parts[2] and function.startswith(within):
                start = int(parts[0].strip(" :"), 16)
                found.append((start, start + len(parts[1].split())))
        return found

    def chains(self):
        """Lists of (binary, address), innermost first, by a name for each."""
        def store(constant, binary=self.program, which=0):
            return binary, self.find(binary, f"${constant:#x},")[which][0]

        def after(caller, text, binary=self.program):
            return binary, self.find(binary, text, caller)[0][1]

        via_a = [after("from_a", "<work>"), after("main", "<from_a>")]
        via_b = [after("from_b", "<work>"), after("main", "<from_b>")]
        library = after("main", "<library_call")
        back = [after("library_call", "call   *", self.library), library]
        return {"a": [store(0x111), *via_a], "b": [store(0x222), *via_b],
                "stir in a": [store(0x333), *via_a], "stir in b": [store(0x333, which=1), *via_b],
                "library": [store(0x444, self.library),
                            after("library_call", "<helper>", self.library), library],
                "vendor": [store(0x555), *back], "helper": [store(0x666), *back],
                "cold": [store(0x777), after("main", "<check>")],
                "hot": [store(0x888), after("main", "<check>")],
                "part": [store(0x999), after("main", "<lookup.part.0>")]}

    def record(self, counts, path="perf.data", period=lambda name: 1000):
        recording = Recording(clock_event())
        loaded = {binary: recording.load(binary) for binary in (self.program, self.library)}
        for name, chain in self.chains().items():
            addresses = [loaded[binary][address] for binary, address in chain]
            for _ in range(counts.get(name, 0)):
                recording.sample(addresses[0], addresses, period=period(name))
        return recording.write(path)
