"""`record -e instructions` in software. burn() runs 2 * trips + 1 instructions by construction."""
import os
import platform
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from support.exports import export, folded, large
from support.programs import BACKTRAIL, FIXTURES, ROOT, backtrail, need, run
from support.recorder import fake_kernel, script
from support.reports import by_symbol, line_of, report

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 only")

FIRST, SECOND = 50 * 201, 50 * 601


def paths(build):
    return build("counts_paths.cpp", "-O1", "-g", "-pthread")


def count(*command, **options):
    return backtrail("record", "-e", "instructions", "--exact", *command, **options)


def burnt():
    """By path, without the C library's frames around the program's own."""
    found = Counter()
    for stack, period in folded().items():
        if stack.endswith(";burn"):
            stack = re.sub(r".*;(?=main;|worker;|\[truncated\];)", "", stack)
            found[re.sub(r";(__GI_)?raise;.*;handler", ";handler",
                         stack).removesuffix(";burn")] += period
    return found


@pytest.mark.parametrize("case, expected", [("plain", {
    "main;plain;first": FIRST,
    "main;plain;second": SECOND
}), ("jumps", {
    "main;jumps;first": FIRST
}), ("exceptions", {
    "main;exceptions;first": FIRST
}),
                                            ("coroutines", {
                                                "main;coroutines;first": FIRST,
                                                "[truncated];fiber_main;inside_fiber;second": SECOND
                                            }),
                                            ("signals", {
                                                "main;signals;first": FIRST,
                                                "main;signals;handler;second": SECOND
                                            }),
                                            ("threads", {
                                                "worker;plain;first": 3 * FIRST,
                                                "worker;plain;second": 3 * SECOND
                                            }),
                                            ("children", {
                                                "main;children;plain;first": FIRST,
                                                "main;children;plain;second": SECOND
                                            })])
def test_each_path_has_its_exact_count(build, case, expected):
    count(paths(build), case, 50)
    assert burnt() == expected
    assert "truncated" not in backtrail("report", "--stdio").stderr


def test_without_a_pmu_it_is_what_the_event_means_and_perf_reads_it(build, perf):
    result = backtrail("record", "-e", "instructions",
                       build("counts_known.S", "-nostdlib", "-static"), check=False,
                       env=fake_kernel(build, "no-pmu"))
    assert result.returncode == 7 and "the counts of 9007 instructions" in result.stderr
    theirs = Counter()
    for period, _, symbol in script(perf, "period,ip,sym", "-G"):
        theirs[symbol] += int(period)
    rows = by_symbol(report("--no-children", "-g", "none", "-F", "period,sym"))
    assert {name: int(row["Period"])
            for name, row in rows.items()} == theirs == {
                "leaf": 4000,
                "_start": 5007
            }
    assert "counted exactly" in backtrail("report", "--stdio").stdout
    assert re.search(r" 1000 .*call.*\n",
                     backtrail("annotate", "--show-total-period", "_start").stdout)


@pytest.mark.parametrize("case", ["plain", "recursion", "exceptions", "coroutines"])
def test_the_size_follows_the_code_and_not_the_length_of_the_run(build, case):
    sizes = []
    for rounds in 30, 900:
        count(paths(build), case, rounds)
        sizes.append(os.path.getsize("perf.data"))
    assert sizes[1] < 1.03 * sizes[0]


def test_a_folded_recursion_keeps_every_function_and_only_true_calls(build):
    count(paths(build), "recursion", 50)
    found = burnt()
    assert sum(found.values()) == FIRST
    assert all(re.fullmatch(r"main;recursion;down(;between;down){1,2}", path) for path in found)


def test_code_at_one_address_keeps_the_name_that_it_had(build):
    plugins = [
        build("counts_plugin.c", "-shared", "-fPIC", "-O1", f"-DNAME={name}", f"-DTRIPS={trips}")
        for name, trips in (("one", 10), ("two", 20))
    ]
    count(paths(build), "plugins", 0, *plugins)
    first, second = (f"main;plugins;work ({plugin.parent.name}/{plugin.name})"
                     for plugin in plugins)
    assert burnt() == {f"{first};one": 21, f"{second};two": 41}


def test_of_very_many_paths_the_lightest_lose_their_inner_calls_and_no_count(build):
    rounds = 1 << 15
    assert "the lightest lack their inner calls" in count(paths(build), "maze", rounds).stderr
    found = burnt()
    assert sum(found.values()) == rounds * 16 * 3
    assert all(path.startswith("main;maze;level15") for path in found)
    assert any(path.endswith(";[calls left out]") for path in found)
    assert found["main;maze;level15"] == rounds * 3


def test_the_recipe_for_ci_catches_two_percent_and_names_the_line(build):
    recipe = re.search(r"## A gate without noise\n.*?```sh\n(.*?)```",
                       (ROOT / "docs/counts.md").read_text(), re.S)[1]
    os.mkdir("bin")
    os.symlink(BACKTRAIL, "bin/backtrail")
    environment = dict(os.environ, PATH=f"{os.getcwd()}/bin:{os.environ['PATH']}")

    def gate(old, new):
        for folder, flags in ("old", old), ("new", new):
            os.makedirs(folder, exist_ok=True)
            shutil.copy(build("counts_gate.c", "-O1", "-g", *flags), f"{folder}/program")
        return run("sh", "-ec", recipe, env=environment, check=False)

    same = gate([], [])
    assert same.returncode == 0 and "+0.00%" in same.stdout.split("Total:")[1].splitlines()[0]
    assert gate(["-DSLOWER"], []).returncode == 0
    slower = gate([], ["-DSLOWER"])
    line = line_of(FIXTURES / "counts_gate.c", "the line that grows")
    assert slower.returncode == 2
    assert re.search(rf"counts_gate.c:{line} in check grew by [12]\.\d\d%", slower.stderr)


@large
def test_the_callgrind_export_reads_as_callgrinds_own(build):
    binary = paths(build)
    count(binary, "plain", 50)
    export("callgrind", "-o", "ours")
    run(need("valgrind"), "--tool=callgrind", "--callgrind-out-file=theirs", binary, "plain", 50)

    def read(name, *options):
        text = run(need("callgrind_annotate"), "--threshold=100", "--auto=no", *options,
                   name).stdout.replace(",", "")
        return dict(re.findall(r"(\d+) .*?:(plain|first|second)\b", text)), text

    for options in [], ["--inclusive=yes"]:
        ours, theirs = (read(name, *options)[0] for name in ("ours", "theirs"))
        assert ours == theirs and len(set(ours.values())) >= 2
    assert re.search(r"> .*:second \(50x\)", read("ours", "--tree=calling")[1])
    assert int(re.search(r"totals: (\d+)", Path("ours").read_text())[1]) == sum(folded().values())
