"""A hundred attach cycles on Redis and nginx under load, and what attaching costs their clients."""
import importlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from measure import print_head, print_row

CYCLES = int(os.environ.get("CYCLES", "100"))
SECONDS = 0.1


def run(backtrail: Path, work: Path) -> None:
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
    servers = importlib.import_module("support.servers")
    print_head("server", "recorder", "answered", "lost", "a second", "longest wait",
               figures_from=2)
    for kind in servers.Redis, servers.Nginx:
        program = shutil.which(kind.program, path=os.environ["PATH"] + ":/usr/sbin")
        for name, record in ("none", []), (f"{CYCLES} cycles", [
                str(backtrail), "record", "-q", "--trace", "--branch-source", "software"]):
            with tempfile.TemporaryDirectory(dir=work) as folder:
                with kind(program, Path(folder)) as server:
                    load = servers.cycle(server, record, CYCLES, SECONDS)
            if server.was_left_mapped:
                raise SystemExit(f"the translator's region has stayed in {kind.program}")
            print_row(kind.program, name, f"{load.answered:,}", load.lost,
                      f"{load.answered / load.seconds:,.0f}", f"{load.longest_wait * 1000:.0f} ms")
