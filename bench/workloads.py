"""The recordings and the other readers that the benchmarks use."""
import functools
import re
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCE_LINES = "report --stdio --no-children -s dso,sym,srcline -g address"


def recording(work: Path, name: str) -> Path:
    """Makes it on first use, and reads it into the page cache."""
    path = work / f"{name}.data"
    if not path.exists():
        subprocess.run([HERE / "make-workloads", work, name], check=True)
    subprocess.run(["cat", path], stdout=subprocess.DEVNULL, check=True)
    return path


@functools.cache
def newest_perf() -> str:
    return subprocess.check_output([HERE.parent / "tools" / "newest-perf"], text=True).strip()


def frames_of(backtrail: Path, data: Path) -> set[tuple[str, int]]:
    """The distinct places in files. In Debian's libraries, an offset is also the address."""
    text = subprocess.run([backtrail, "script", "-F", "ip,dsoff", "--no-inline", "-i", data],
                          capture_output=True, text=True, check=True).stdout
    return {(path, int(offset, 16)) for path, offset in re.findall(r"\((/.*)\+(0x\w+)\)", text)}
