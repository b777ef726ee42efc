"""Running Backtrail, the compilers and the oracles."""
import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
BACKTRAIL = os.environ.get("BACKTRAIL", str(ROOT / "build" / "backtrail"))
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
RUSTUP_HOME = os.environ.get("RUSTUP_HOME") or os.path.expanduser("~/.rustup")
NEWEST_PERF = str(CACHE / "newest-perf" / "bin" / "perf")


def skip_missing(what):
    """Under `make test-all`, which installs everything, a missing program is a failure."""
    if os.environ.get("BACKTRAIL_TEST_ALL"):
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing; `make test-all` installs it")


def need(program):
    return shutil.which(program) or skip_missing(program)


def from_conda(name, program):
    """Where tools/conda-program puts it."""
    path = CACHE / f"backtrail-{name}" / "bin" / program
    return path if os.access(path, os.X_OK) else skip_missing(name)


def run(*command, check=True, timeout=120, binary=False, **options):
    """Returns the finished process, with its output as text unless `binary`."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run([str(word) for word in command], capture_output=True,
                            timeout=timeout, **options)
    result.stderr = result.stderr.decode(errors="replace")
    if not binary:
        result.stdout = result.stdout.decode(errors="replace")
    assert "Sanitizer" not in result.stderr and "runtime error" not in result.stderr, result.stderr
    if check:
        assert result.returncode == 0, f"{command} ended with {result.returncode}: {result.stderr}"
    return result


@functools.cache
def is_sanitized():
    program = Path(BACKTRAIL).read_bytes()
    return b"__asan_init" in program or b"__tsan_init" in program


def backtrail(*arguments, **options):
    if os.environ.get("BACKTRAIL_EMULATED") and ("record" in arguments or "--" in arguments):
        pytest.skip("QEMU has no perf_event_open")
    return run(BACKTRAIL, *arguments, **options)


class Builder:
    def __init__(self, folder):
        self.folder = folder
        self.built = {}

    def __call__(self, source, *flags, compiler=None):
        compiler = compiler or ("g++" if source.endswith(".cpp") else "gcc")
        key = (source, flags, compiler)
        if key not in self.built:
            output = self.folder / str(len(self.built)) / Path(source).stem
            output.parent.mkdir(exist_ok=True)
            run(need(compiler), FIXTURES / source, "-o", output, *flags, cwd=output.parent)
            self.built[key] = output
        return self.built[key]
