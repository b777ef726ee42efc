"""The folders of src/ depend on each other only as CMakeLists.txt says."""
import re

from support.programs import ROOT


def test_includes_follow_the_layers():
    allowed = {}
    for name, uses in re.findall(r"^layer\((\w+)([^)]*)\)", (ROOT / "CMakeLists.txt").read_text(),
                                 re.M):
        allowed[name] = {name}.union(*(allowed[used] for used in uses.split() if used in allowed))
    strays = [(str(path.relative_to(ROOT)), folder) for layer in (ROOT / "src").iterdir()
              for path in layer.rglob("*") if path.suffix in (".h", ".cpp")
              for folder in re.findall(r'^#include "(\w+)/', path.read_text(), re.M)
              if folder not in allowed[layer.name]]
    assert len(allowed) > 5 and strays == []
