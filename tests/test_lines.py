"""Names, lines and inline chains of real binaries, against llvm-symbolizer and binutils."""
import re

import pytest

from support import named
from support.binaries import Binary
from support.named import assert_agrees_with_llvm, frames_by_address, names, sampled_at
from support.programs import FIXTURES, RUSTUP_HOME, backtrail, need, run

OTHER = str(FIXTURES / "names_other.c")


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
@pytest.mark.parametrize("flags", ["-gdwarf-2", "-gdwarf-3", "-gdwarf-4", "-gdwarf-5",
                                   "-gdwarf-5 -gdwarf64", "-g -flto", "-g -no-pie",
                                   "-g -ffunction-sections -Wl,--gc-sections"])
def test_c(build, compiler, flags):
    linker = ["-fuse-ld=lld"] if compiler != "gcc" else []
    assert_agrees_with_llvm(build("names_plain.c", OTHER, "-O2", *flags.split(), *linker,
                                  compiler=compiler))


@pytest.mark.parametrize("compiler, flags", [
    ("g++", "-g"), ("g++", "-gdwarf-4 -fdebug-types-section"), ("g++", "-g1"),
    ("clang++-19", "-g"), ("clang++-19", "-gline-tables-only"),
    ("clang++-19", "-g -flto=thin -fuse-ld=lld")])
def test_cxx(build, compiler, flags):
    assert_agrees_with_llvm(build("names_inlines.cpp", "-O2", *flags.split(), compiler=compiler))


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
def test_inlined_functions_are_named_as_their_symbols_would_be(build, compiler):
    unoptimized = run("nm", "-C", build("names_inlines.cpp", "-O0", compiler=compiler)).stdout
    symbols = {line[19:] for line in unoptimized.splitlines()}
    binary = Binary(build("names_inlines.cpp", "-O2", "-g", compiler=compiler))
    sampled_at(binary, named.code_addresses(binary))
    inlined = {frame.function for frames in frames_by_address().values() for frame in frames[:-1]
               if frame.file == "names_inlines.cpp"}
    assert inlined <= symbols
    assert len([name for name in inlined if "operator()" in name]) == 2
    assert "shapes::Point::norm() const" in inlined


def test_no_demangle(build):
    binary = Binary(build("names_inlines.cpp", "-O2", "-g"))
    symbol = "_ZN6shapes8farthestEPNS_5PointEi"
    sampled_at(binary, [symbol])
    assert names() == ["shapes::farthest(shapes::Point*, int)"]
    assert names("--no-demangle") == [symbol]


def test_parts_and_copies_have_their_function_s_name(build):
    binary = Binary(build("names_plain.c", "-O2", "-g"))
    copy = next(name for name in binary.symbols if re.match(r"first_of\..*isra", name))
    sampled_at(binary, ["work.cold", copy])
    frames = frames_by_address()
    assert frames[binary["work.cold"]][-1].function == "work"
    assert frames[binary[copy]][-1].function == "first_of"
    assert sorted(names()) == [copy, "work.cold"]


@pytest.mark.parametrize("source", ["twins.c", "twins.cpp"])
def test_folded_functions_keep_name_and_line_together(tmp_path, source):
    body = "static int {0}(int x) {{ return x * x + 7; }} int (*use_{0})(int) = {0};\n"
    (tmp_path / source).write_text(body.format("one") + body.format("the_other"))
    run("clang-19", "-O1", "-g", "-shared", "-fPIC", "-ffunction-sections", "-fuse-ld=lld",
        "-Wl,--icf=all", source, "-o", "twins")
    binary = Binary(tmp_path / "twins")
    (address,) = {binary[name] for name in binary.symbols if re.match(r"(_ZL\d)?(one|the_)", name)}
    sampled_at(binary, [address])
    (frame,) = frames_by_address()[address]
    assert (frame.function.split("(")[0], frame.line) in [("one", 1), ("the_other", 2)]


@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
@pytest.mark.parametrize("position", ["-pie", "-no-pie"])
def test_two_executable_segments(build, linker, position):
    need("ld.lld-19" if linker == "lld" else f"ld.{linker}")
    path = build("names_plain.c", OTHER, "-O2", "-g", position, f"-fuse-ld={linker}",
                 "-Wl,--section-start=.far=0x900000", compiler="clang-19")
    assert len(Binary(path).code_segments) >= 2
    assert_agrees_with_llvm(path, sections=(".text", ".far"))


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("flags", ["-Wl,-z,lazy", "-Wl,-z,now", "-no-pie -fno-pie", "ibt"])
def test_plt_stubs(build, linker, flags):
    if flags == "ibt":
        option = {"bfd": "ibtplt", "lld": "force-ibt", "mold": "ibt", "gold": "lazy"}[linker]
        flags = f"-fcf-protection -Wl,-z,{option}"
    binary = Binary(build("names_plain.c", "-O1", f"-fuse-ld={linker}", *flags.split(),
                          compiler="clang-19"))
    # In the order of the source, which is the one that clang keeps.
    calls = [i.target for i in binary.instructions("main") if i.mnemonic == "call"]
    expected = dict(zip(calls, ["work", "dispatched@plt", "getenv@plt", "printf@plt"], strict=True))
    sampled_at(binary, [target + into for target in calls for into in (0, 5)])
    found = [name.replace("choose", "dispatched") for name in names()]
    assert found == [expected[target] for target in sorted(calls) for _ in range(2)]


def test_aarch64_plt_and_lines(build):
    path = build("names_plain.c", "-O2", "-g", "--target=aarch64-linux-gnu", "-shared", "-fPIC",
                 "-nostdlib", "-fuse-ld=lld", compiler="clang-19")
    listing = run(need("llvm-objdump-19"), "-d", path).stdout
    stubs = {int(address, 16): name for address, name in
             re.findall(r"^(\w+) <(\w+@plt)>:", listing, re.M)}
    assert "puts@plt" in stubs.values()
    binary = Binary(path)
    sampled_at(binary, stubs, named.with_chains(arch="aarch64"))
    assert names() == [stubs[address] for address in sorted(stubs)]
    start, size = binary.symbols["work"]
    addresses = range(start, start + size, 4)
    sampled_at(binary, addresses, named.with_chains(arch="aarch64"))
    named.assert_same_frames(frames_by_address(), addresses, binary)


def test_bolt(build, tmp_path):
    original = build("names_plain.c", "-O2", "-g", "-Wl,--emit-relocs", compiler="clang-19")
    run(need("llvm-bolt-19"), original, "-o", "bolted", "--update-debug-sections",
        "--reorder-blocks=reverse")
    bolted = Binary(tmp_path / "bolted")
    assert bolted["work"] != Binary(original)["work"]
    assert_agrees_with_llvm(bolted.path)


@pytest.mark.parametrize("mangling, total", [
    ([], "names_rust::geometry::total"),
    (["-C", "symbol-mangling-version=v0"],
     "names_rust::geometry::total::<names_rust::geometry::Circle>")], ids=["default", "v0"])
def test_rust(build, monkeypatch, mangling, total):
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP_HOME)
    binary = Binary(build("names_rust.rs", "-O", "-g", *mangling, compiler="rustc"))
    symbol = next(name for name in binary.symbols if "geometry" in name and "total" in name)
    addresses = [instruction.address for instruction in binary.instructions(symbol)]
    sampled_at(binary, addresses)
    found = frames_by_address()
    for address, expected in zip(addresses, binary.inline_chains(addresses)):
        assert [frame.line for frame in found[address]] == [frame.line for frame in expected]
        assert found[address][-1].function.startswith(total)
    assert "<names_rust::geometry::Circle as names_rust::geometry::Area>::area" in {
        frame.function for frames in found.values() for frame in frames}


def test_go(tmp_path):
    run(need("go"), "build", "-o", "spin", FIXTURES / "names_go.go")
    binary = Binary(tmp_path / "spin")
    addresses = [instruction.address for instruction in binary.instructions("main.spin")]
    sampled_at(binary, addresses)
    named.assert_same_frames(frames_by_address(), addresses, binary, least_depth=2)
    run("strip", "-o", "stripped", "spin")
    functions = ["runtime.main", "main.spin", "main.main"]
    sampled_at(Binary(tmp_path / "stripped"), [binary[name] + 1 for name in functions])
    assert names() == sorted(functions, key=binary.__getitem__)
    backtrail("record", "--call-graph", "dwarf", "-e", "cpu-clock:u", "./spin")
    chains = named.chains_by("dso", "-S", "main.(*counter).mix,main.spin", label="function")["spin"]
    assert {tuple(chain[-4:]) for chain in chains} == {
        ("main.spin", "main.main", "runtime.main", "runtime.goexit.abi0")}


def test_the_c_library_with_its_debug_package():
    libc = Binary(re.search(r"/\S+/libc\.so\.6", run("ldd", "/bin/sh").stdout)[0])
    text = re.search(r"\.text +PROGBITS +(\w+) \w+ (\w+)", run("readelf", "-SW", libc.path).stdout)
    addresses = range(int(text[1], 16), int(text[1], 16) + int(text[2], 16), 997)
    sampled_at(libc, addresses)
    found = frames_by_address()
    expected = list(map(named.without_parts_put_back, libc.inline_chains(addresses)))
    assert sum(len(frames) > 1 for frames in expected) > 100, "libc6-dbg is missing"
    for address, frames in zip(addresses, expected):
        if not frames[0].function:
            continue  # padding between functions
        assert ([(frame.file, frame.line) for frame in found[address] if frame.line] ==
                [(frame.file, frame.line) for frame in frames if frame.line]), hex(address)
