"""`make bench-pgo`: optimizes Debian's Lua 5.4 in four ways, and prints what each gains."""
import os
import random
import shutil
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
TRAINING = [str(HERE / "workload.lua"), "1", "200"]
MEASURED = [str(HERE / "workload.lua"), "2", "30"]
ROUNDS = 31
CFLAGS = ["-O2", "-g", "-fdebug-info-for-profiling", "-fno-pie", "-DLUA_USE_POSIX"]
BOLT_FLAGS = ["-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions",
              "-split-all-cold"]


def run(*command: str | Path) -> None:
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    if result.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")


def compile_lua(name: str, *flags: str) -> str:
    print(f"Building {name}", file=sys.stderr)
    sources = sorted(path for path in Path("source/src").glob("*.c") if path.name != "luac.c")
    objects = [f"{source.stem}.o" for source in sources]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda source: run("clang-19", *CFLAGS, *flags, "-c", source), sources))
    run("clang-19", *flags, *objects, "-no-pie", "-Wl,--emit-relocs", "-lm", "-o", name)
    return f"./{name}"


def bolt(program: str, name: str, *profile: str) -> str:
    run("perf2bolt-19", program, "--aggregate-only", *profile, "-o", f"{name}.fdata")
    run("llvm-bolt-19", program, "-data", f"{name}.fdata", "-o", name, *BOLT_FLAGS)
    return f"./{name}"


def make_variants(backtrail: Path) -> dict[str, str]:
    plain = compile_lua("lua")
    run(backtrail, "record", "-b", "-F", "2500", "-o", "branches.data", "--", plain, *TRAINING)
    run(backtrail, "record", "-e", "cpu-clock:u", "-F", "2500", "-o", "samples.data", "--", plain,
        *TRAINING)
    for form in "bolt", "llvm-profgen":
        run(backtrail, "export", "--format", form, "-i", "branches.data", "-x", plain, "-o", form)
    run("llvm-profgen-19", f"--binary={plain}", "--unsymbolized-profile=llvm-profgen",
        "--output=sampled.prof")
    run(compile_lua("lua-counting", "-fprofile-generate=counts"), *TRAINING)
    run("llvm-profdata-19", "merge", "-o", "counted.prof", "counts")
    return {
        "`clang -O2`": plain,
        "the same binary again, for the noise": shutil.copy(plain, "./lua-again"),
        "BOLT, from `record -b`": bolt(plain, "lua-bolt", "-pa", "-p", "bolt"),
        "BOLT without branch stacks (`-nl`)": bolt(plain, "lua-nl", "-nl", "-p", "samples.data"),
        "clang's sample profile, from `record -b`":
            compile_lua("lua-sampled", "-fprofile-sample-use=sampled.prof"),
        "clang's instrumented profile": compile_lua("lua-counted", "-fprofile-use=counted.prof"),
    }


def time_in_turns(programs: list[str]) -> dict[str, list[float]]:
    """User CPU seconds. Each round runs every program once, in a new order."""
    seconds: dict[str, list[float]] = {program: [] for program in programs}
    answers = set()
    for _ in range(ROUNDS):
        for program in random.sample(programs, len(programs)):
            with subprocess.Popen([program, *MEASURED], stdout=subprocess.PIPE) as process:
                assert process.stdout
                answers.add(process.stdout.read())
                _, status, usage = os.wait4(process.pid, 0)
            if status or len(answers) > 1:
                sys.exit(f"{program} failed, or gave another answer")
            seconds[program].append(usage.ru_utime)
    return seconds


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    work = build / "bench-pgo"
    work.mkdir(exist_ok=True)
    os.chdir(work)
    if not Path("source/src/lua.c").exists():
        run(HERE.parent / "fetch-source", "lua5.4", "source")
    shutil.rmtree("counts", ignore_errors=True)
    variants = make_variants(build / "backtrail")
    seconds = time_in_turns(list(variants.values()))
    plain, *_ = seconds.values()
    print("| build | user seconds, median | speed-up, median | its quartiles |\n|---|---|---|---|")
    for title, program in variants.items():
        gains = [100 * (before / after - 1) for before, after in zip(plain, seconds[program])]
        low, middle, high = statistics.quantiles(gains, n=4)
        gain = "|" if seconds[program] is plain else f"{middle:+.1f}% | {low:+.1f}% to {high:+.1f}%"
        print(f"| {title} | {statistics.median(seconds[program]):.3f} | {gain} |")


if __name__ == "__main__":
    main()
