"""What Go's tools do otherwise than those of C."""
import re
import struct
from pathlib import Path

import pytest

from support.binaries import Binary
from support.named import findings, names, sampled_at, with_chains
from support.programs import FIXTURES, backtrail, need, run

INLINED = """package main

func mix(s, i int) int {
\t// Some lines without code.

\treturn (s*31 + i) ^ (s >> 7)
}

func main() {
\ts := 0
\tfor i := 0; i < 1000; i++ {
\t\ts = mix(s, i)
\t}
\tprintln(s)
}
"""


@pytest.fixture(scope="module")
def go(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")

    def build(source, name, *flags):
        run("env", f"GOCACHE={folder}/cache", "CGO_ENABLED=0", need("go"), "build", *flags, "-o",
            folder / name, source)
        return Binary(folder / name)
    return build


def test_chains_through_go_are_whole_but_for_the_caller_of_a_leaf(go):
    binary = go(FIXTURES / "names_go.go", "spin")
    call = binary.call("main.main", "main.spin")
    outer = [next(each.end for each in binary.instructions("runtime.main")
                  if each.mnemonic == "call"), binary["runtime.goexit.abi0"] + 1]
    recording = with_chains()
    recording.load(binary)
    for address in [call.address] * 3 + [binary["main.spin"]]:
        recording.sample(address, [address, *outer])
    recording.write()
    assert {kind: found["samples"] for kind, found in findings().items()} == {"skipped-callers": 1}


def test_list_shows_a_function_that_exists_only_inlined(go):
    Path("inlined.go").write_text(INLINED)
    listing = backtrail("list", "-x", go("inlined.go", "inlined").path, "main.mix").stdout
    assert "func mix(s, i int) int {" in listing and "(s >> 7)" in listing
    assert "func main" not in listing


@pytest.mark.parametrize("mode", ["exe", "pie"])
def test_a_stripped_binary_whose_table_lacks_the_address_of_its_code(go, mode):
    """Go 1.26 leaves that word 0."""
    binary = go(FIXTURES / "names_go.go", mode, f"-buildmode={mode}")
    run("strip", "-o", "stripped", binary.path)
    table = re.search(r"\.gopclntab +\w+ +\w+ (\w+)", run("readelf", "-SW", "stripped").stdout)
    content = bytearray(Path("stripped").read_bytes())
    struct.pack_into("Q", content, int(table[1], 16) + 24, 0)
    Path("stripped").write_bytes(content)
    functions = ["runtime.main", "main.spin", "main.main"]
    sampled_at(Binary(Path("stripped").resolve()), [binary[name] + 1 for name in functions])
    assert names() == sorted(functions, key=binary.__getitem__)


def test_what_lies_below_the_start_of_a_thread_breaks_no_chain(go):
    binary = go(FIXTURES / "names_go.go", "spin")
    inner = binary.call("runtime.mstart0", "runtime.mstart1")
    outer = binary.call("runtime.mstart.abi0", "runtime.mstart0")
    recording = with_chains()
    recording.load(binary)
    recording.sample(inner.address, [inner.address, outer.end, 0xc000040000])
    recording.write()
    assert findings() == {}
