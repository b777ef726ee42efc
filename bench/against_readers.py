"""The other readers of perf.data. None does quite the same job: perfparser resolves every sample
but makes no report, llvm-symbolizer only resolves addresses, and samply resolves none."""
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

from measure import Command, median, print_head, print_row
from workloads import SOURCE_LINES, frames_of, recording

PERFPARSER = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/libexec/hotspot-perfparser"


def find_samply(work: Path) -> str:
    """Debian has none, so conda-forge's is installed where micromamba is at hand."""
    own = work / "samply" / "bin" / "samply"
    if not shutil.which("samply") and not own.exists() and shutil.which("micromamba"):
        subprocess.run(["micromamba", "create", "--quiet", "--yes", "--prefix", work / "samply",
                        "--override-channels", "--channel", "conda-forge", "samply"],
                       stdout=subprocess.DEVNULL)
    return shutil.which("samply") or str(own)


def run(backtrail: Path, work: Path) -> None:
    samply = find_samply(work)
    addresses = work / "addresses.txt"
    addresses.write_text("".join(f"{path} {offset:#x}\n" for path, offset in
                                 sorted(frames_of(backtrail, recording(work, "jvm-dwarf")))))

    def compare(command: str, name: str, *peers: tuple[Command, Path | None]) -> None:
        ours = median([backtrail, *command.split(), "-i", recording(work, name)])
        for words, stdin in peers:
            peer = re.sub(r"-\d+$", "", Path(words[0]).name)
            if not shutil.which(words[0]):
                print_row(f"`{command}`", name, f"{peer} was not found", "-", "-")
                continue
            theirs = median(words, stdin)
            print_row(f"`{command}`", name, peer, ours.against(theirs),
                      f"{ours.megabytes / theirs.megabytes:.1f}×")

    def perfparser(name: str) -> tuple[Command, None]:
        return [PERFPARSER, "--input", recording(work, name), "--output", os.devnull,
                "--max-frames", "1024"], None

    print_head("command", "recording", "peer", "times faster", "memory", figures_from=3)
    compare(SOURCE_LINES, "jvm-dwarf", perfparser("jvm-dwarf"),
            (["llvm-symbolizer-19", "-i"], addresses))
    compare("report --stdio", "jvm-fp", perfparser("jvm-fp"))
    for name in ["python-fp", "python-dwarf", "jvm-fp", "jvm-dwarf"]:
        compare("export --format folded --no-inline -o folded.txt", name,
                ([samply, "import", "--save-only", "-o", "out.json", recording(work, name)], None))
