"""The public recordings, which are no part of the project. BACKTRAIL_RECORDINGS names their folder;
its README.md has a table with a row for each."""
import os
import re
from pathlib import Path

import pytest

from .programs import ROOT

FOLDER = Path(os.environ.get("BACKTRAIL_RECORDINGS") or ROOT.parent / "shared" / "recordings")


def recordings(pattern="*", without=()):
    """For pytest.mark.parametrize: their paths, or one visible skip."""
    paths = [path for path in sorted(FOLDER.glob(pattern + ".data")) if path.stem not in without]
    absent = pytest.mark.skip(reason="the public recordings are absent; set BACKTRAIL_RECORDINGS")
    return ([pytest.param(path, id=path.stem) for path in paths] or
            [pytest.param(None, marks=absent)])


def listed_counts(path):
    """The numbers of samples, by event in order, that perf counts."""
    (row,) = [line for line in (FOLDER / "README.md").read_text().splitlines()
              if line.startswith(f"| `{path.name}`")]
    return [int(count) for count in re.findall(r"` (\d+)\b", row.split(" | ")[2])]
