"""The programs of `make bench-pgo`, and each compiler's ways to optimize them."""
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
RUNS_FOR_STACKS = 8
PROBES = "-fpseudo-probe-for-profiling"
LINES = ["-fdebug-info-for-profiling", "-funique-internal-linkage-names"]
BOLT_FLAGS = ["-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions",
              "-split-all-cold", "-skip-funcs=luaV_execute.*"]  # it has computed gotos
PLAIN, INSTRUMENTED = "`-O2`", "instrumented"


def run(*command: str | Path, folder: Path | None = None) -> str:
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=1800)
    if result.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


@dataclass(frozen=True)
class Program:
    name: str
    compiling: list[str]
    training: list[str]
    testing: list[str]
    answer: str  # a pattern for the part of the output on which all builds must agree


def fetch_programs(work: Path) -> list[Program]:
    lua, sqlite = work / "lua5.4", work / "sqlite3"
    for folder in lua, sqlite:
        if not folder.exists():
            run(HERE.parent / "fetch-source", folder.name, folder)
    run("sh", "-c", "test -e sqlite3.c || { ./configure && make sqlite3.c; }", folder=sqlite)
    script = str(HERE / "workload.lua")
    return [
        # With a fixed seed for its hashes, Lua runs the same instructions each time.
        Program("Lua", ["-DLUA_USE_POSIX", "-Dluai_makeseed(L)=0",
                        *(str(path) for path in sorted(lua.glob("src/*.c"))
                          if path.name != "luac.c")],
                [script, "1", "8"], [script, "2", "10"], r"\d+"),
        Program("SQLite", ["-DSQLITE_THREADSAFE=0", "-DSQLITE_OMIT_LOAD_EXTENSION", f"-I{sqlite}",
                           f"{sqlite}/sqlite3.c", f"{sqlite}/test/speedtest1.c"],
                ["--memdb", "--size", "6"], ["--memdb", "--size", "20", "--verify"],
                r"Verification Hash: .*")]


def compilers() -> dict[str, str]:
    return {"clang 19": "clang-19", "GCC 12": "gcc",
            "GCC 16": run(ROOT / "tools/conda-program", "gcc-16").strip()}


class Builds:
    """One program, by one compiler, in a folder of its own."""

    def __init__(self, backtrail: Path, work: Path, program: Program, title: str, compiler: str):
        self.backtrail, self.program, self.title = backtrail, program, title
        self.compiler = compiler
        self.folder = work / "builds" / f"{program.name} {title}".replace(" ", "-")

    def variants(self) -> dict[str, Path]:
        names = {PLAIN: "plain", INSTRUMENTED: "instrumented", "ours, from stacks": "by-stacks",
                 "ours, from a trace": "by-trace"}
        if "clang" in self.compiler:
            names |= {"ours, from a trace, by lines": "by-lines", "BOLT, from a trace": "bolted"}
        return {title: self.folder / name for title, name in names.items()}

    def make(self) -> None:
        self.folder.mkdir(parents=True)
        if "clang" in self.compiler:
            self.make_with_clang()
        else:
            self.make_with_gcc()

    def make_with_gcc(self) -> None:
        self.compile("plain")
        for source in "stacks", "trace":
            self.compile(f"by-{source}", f"-fauto-profile={self.profile('plain', source, 'gcov')}")
        self.compile("counting", "-fprofile-generate")
        self.run("./counting", *self.program.training)
        self.compile("instrumented", "-fprofile-use")

    def make_with_clang(self) -> None:
        self.compile("probed", PROBES)
        for source in "stacks", "trace":
            self.compile(f"by-{source}", PROBES,
                         f"-fprofile-sample-use={self.profile('probed', source, 'llvm')}")
        self.compile("plain", *LINES, "-Wl,--emit-relocs")
        self.compile("by-lines", *LINES,
                     f"-fprofile-sample-use={self.profile('plain', 'trace', 'llvm')}")
        self.run("llvm-bolt-19", "plain", "-data", self.profile("plain", "trace", "fdata"),
                 "-o", "bolted", *BOLT_FLAGS)
        self.compile("counting", "-fprofile-generate=raw")
        self.run("./counting", *self.program.training)
        self.run("llvm-profdata-19", "merge", "-o", "counts", "raw")
        self.compile("instrumented", "-fprofile-use=counts")

    def run(self, *command: str | Path) -> None:
        run(*command, folder=self.folder)

    def compile(self, name: str, *flags: str) -> None:
        print(f"Building {self.folder.name}/{name}", file=sys.stderr)
        # GCC names its files of counts after the output.
        self.run(self.compiler, "-O2", "-g", "-w", *flags, *self.program.compiling, "-lm",
                 "-o", "program")
        os.rename(self.folder / "program", self.folder / name)

    def profile(self, binary: str, source: str, form: str) -> str:
        options = ["-b", "-F", "5000"] if source == "stacks" else ["-e", "branches:u", "-c1", "-d"]
        files = [f"{binary}-{source}-{number}.data"
                 for number in range(RUNS_FOR_STACKS if source == "stacks" else 1)]
        for file in files:
            self.run(self.backtrail, "record", *options, "-o", file, "--", f"./{binary}",
                     *self.program.training)
        profile = f"{binary}-{source}.{form}"
        self.run(self.backtrail, "export", "--format", form, "-x", binary, "-o", profile, *files)
        return profile
