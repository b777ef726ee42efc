"""The folders of src/ depend on each other one way, as docs/architecture.md says."""
import graphlib
import re

from support.programs import ROOT

SRC = ROOT / "src"
# What the files of a group may include directly, besides the group's own.
MAY_INCLUDE = {
    "base": "",
    "formats": "base",
    "binary": "base formats/archive",
    "replay": "base formats binary",
    "profile": "base formats/perfdata binary replay",
    "analysis": "base formats binary replay profile",
    "views": "base formats/perfdata binary replay profile analysis",
    "record": "base formats/perfdata binary replay/unwind",
    "cli": "base formats binary replay profile analysis views record",
}
INCLUDES = [(str(path.relative_to(SRC)), header) for path in sorted(SRC.rglob("*"))
            if path.suffix in (".h", ".cpp")
            for header in re.findall(r'^#include "(.*)"', path.read_text(), re.M)]


def test_each_group_includes_only_what_it_may():
    def is_allowed(file, header):
        group = file.split("/")[0]
        return any(header.startswith(f"{it}/") for it in [group, *MAY_INCLUDE[group].split()])

    assert {file.split("/")[0] for file, _ in INCLUDES} == set(MAY_INCLUDE)
    assert [pair for pair in INCLUDES if not is_allowed(*pair)] == []


def test_the_folders_of_a_group_form_no_cycle():
    uses = {}
    for pair in INCLUDES:
        user, used = ("/".join(path.split("/")[:-1][:2]) for path in pair)
        if "/" in user and "/" in used and user != used:
            uses.setdefault(user, set()).add(used)
    order = list(graphlib.TopologicalSorter(uses).static_order())
    assert order.index("views/text") < order.index("views/tui")


def test_what_only_some_builds_have_stays_behind_its_seam():
    for folder in "record/x86/", "replay/trace/pt/":
        users = {file for file, header in INCLUDES if header.startswith(folder)}
        assert users and [file for file in users if not file.startswith(folder)] == []
