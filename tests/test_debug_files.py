"""Debug information wherever people keep it, and files that must not be used."""
import contextlib
import http.server
import os
import shutil
import socket
import subprocess
import threading
import time
import urllib.request

import pytest

from support import named
from support.binaries import Binary
from support.named import (assert_agrees_with_llvm, by_build_id, findings, frames_by_address, names,
                           sampled_at, split_debug_file)
from support.programs import FIXTURES, backtrail, need, run


@pytest.fixture
def whole(build):
    return build("names_plain.c", "-O2", "-g")


@pytest.fixture
def program(tmp_path):
    return tmp_path / "program"


@pytest.mark.parametrize("folder", [".", ".debug"])
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_debuglink(build, program, tmp_path, folder, build_id):
    whole = build("names_plain.c", "-O2", "-g", f"-Wl,--build-id={build_id}")
    debug = tmp_path / folder / "symbols.dbg"
    debug.parent.mkdir(exist_ok=True)
    split_debug_file(whole, program, debug)
    run("objcopy", f"--add-gnu-debuglink={debug}", program)
    assert_agrees_with_llvm(program, oracle=whole)

    other = build("names_plain.c", "-O2", "-g", "-DSEED=9", f"-Wl,--build-id={build_id}")
    run("objcopy", "--only-keep-debug", other, debug)
    sampled_at(Binary(program), [Binary(whole)["work"]])
    assert names() == [None]


def test_debuglink_of_a_stripped_copy_in_the_cache(whole, program, tmp_path):
    split_debug_file(whole, program, "program.debug")
    run("objcopy", "--add-gnu-debuglink=program.debug", program)
    addresses = named.code_addresses(Binary(whole))
    sampled_at(Binary(program), addresses)
    cached = by_build_id(tmp_path / ".debug", Binary(whole).build_id)
    cached.mkdir()
    program.rename(cached / "elf")
    named.assert_same_frames(frames_by_address(), addresses, Binary(whole))


@pytest.mark.parametrize("build_id", ["sha1", "md5", "0x0123456789abcdef"])
@pytest.mark.parametrize("with_binary", [True, False])
def test_debug_file_by_build_id(build, tmp_path, build_id, with_binary):
    whole = Binary(build("names_plain.c", "-O2", "-g", f"-Wl,--build-id={build_id}"))
    debug = by_build_id(tmp_path / "root/usr/lib/debug", whole.build_id).with_suffix(".debug")
    split_debug_file(whole.path, "root/program" if with_binary else "unused", debug)
    addresses = named.code_addresses(whole)
    recording = sampled_at(whole, addresses, path="/program")
    recording.build_ids["/program"] = (whole.build_id.ljust(40, "0"), 2)  # as old recorders pad it
    recording.write()
    named.assert_same_frames(frames_by_address("--symfs", "root"), addresses, whole)


def test_the_cache_that_perf_fills(build, whole, program, perf):
    shutil.copy(whole, program)
    sampled_at(Binary(program), ["work"])
    run(perf, "buildid-cache", "--add", program)
    program.unlink()
    shutil.copy(build("names_other.c", "-shared"), program)
    assert names() == ["work"]


def test_another_build_is_refused(build, whole, program):
    shutil.copy(whole, program)
    sampled_at(Binary(program), ["work"])
    shutil.copy(build("names_plain.c", "-O2", "-g", "-DSEED=9"), program)
    assert Binary(program)["work"] == Binary(whole)["work"]
    assert names() == [None]
    assert "has another build id" in backtrail("report", "--stdio").stderr
    finding = findings()["other-build"]
    assert (finding["object"], finding["percent"]) == (str(program), 100)


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(whole, program, method):
    tool = need("llvm-objcopy-19") if method == "zstd" else "objcopy"
    run(tool, f"--compress-debug-sections={method}", whole, program)
    assert program.stat().st_size < whole.stat().st_size
    assert_agrees_with_llvm(program, oracle=whole)


@pytest.mark.parametrize("options", [[], ["--dwarf-5"]], ids=["gnu", "standard"])
def test_dwz(build, program, tmp_path, options):
    whole = build("names_inlines.cpp", "-O2", "-g")
    addresses = named.code_addresses(Binary(whole))
    sampled_at(Binary(whole), addresses)
    before = frames_by_address()
    shutil.copy(whole, program)
    shutil.copy(whole, "twin")
    run(need("dwz"), *options, "-m", "common", "-r", program, "twin")
    assert_agrees_with_llvm(program, oracle=whole)
    assert frames_by_address() == before
    (tmp_path / "common").unlink()
    assert "dwz file" in findings()["bad-debug-info"]["problem"]


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
@pytest.mark.parametrize("version", [4, 5])
def test_split_dwarf(build, program, tmp_path, compiler, version):
    flags = [FIXTURES / "names_other.c", "-O2", f"-gdwarf-{version}"]
    whole = build("names_plain.c", *flags, compiler=compiler)
    run(need(compiler), FIXTURES / "names_plain.c", *flags, "-gsplit-dwarf", "-o", program)
    assert Binary(program).symbols["work"] == Binary(whole).symbols["work"]
    assert_agrees_with_llvm(program, oracle=whole, sections=(".text", ".far"))

    parts = list(tmp_path.glob("*.dwo"))
    if (compiler, version) != ("gcc", 5):  # which neither packager reads
        run(need("llvm-dwp-19"), *parts, "-o", "program.dwp", timeout=20)
    for part in parts:
        part.unlink()
    if (compiler, version) != ("gcc", 5):
        assert_agrees_with_llvm(program, oracle=whole, sections=(".text", ".far"))
        os.unlink("program.dwp")
    assert ".dwo" in findings()["bad-debug-info"]["problem"]


def test_mini_debug_info(whole, program):
    split_debug_file(whole, program, "mini")
    run("objcopy", "--strip-debug", "mini")
    run(need("xz"), "mini")
    sampled_at(Binary(program), [Binary(whole)["work"]])
    assert names() == [None]
    assert findings()["stripped"]["percent"] == 100
    run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", program)
    assert names() == ["work"]


@contextlib.contextmanager
def debuginfod(build, folder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    confine = build("loopback_only.c", "-shared", "-fPIC")
    with open("server.log", "w") as log:
        server = subprocess.Popen([need("debuginfod"), "-F", "-d", ":memory:", "-p", str(port),
                                   folder], stdout=log, stderr=log,
                                  env=os.environ | {"LD_PRELOAD": str(confine)})
    try:
        yield url
    finally:
        server.kill()
        server.wait()


def wait_for(url):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(600):
        with contextlib.suppress(OSError):
            return opener.open(url, timeout=5).close()
        time.sleep(0.05)
    pytest.fail(f"{url} never came")


@pytest.fixture
def client(monkeypatch, tmp_path):
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "downloads"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return lambda url: monkeypatch.setenv("DEBUGINFOD_URLS", url)


def test_debuginfod(build, tmp_path, client):
    (tmp_path / "served").mkdir()
    shutil.copy(FIXTURES / "names_plain.c", "served/served.c")
    run("gcc", "-O2", "-g", tmp_path / "served/served.c", "-o", "whole")
    whole = Binary(tmp_path / "whole")
    split_debug_file(whole.path, "served/program", "served/program.debug")
    # The server needs the source where it was compiled, so there it must look changed.
    for name in ("program", "program.debug"):
        os.utime(f"served/{name}", (time.time() - 9999,) * 2)
    idle = Binary(shutil.copy(build("names_other.c", "-g", "-shared"), tmp_path / "served"))
    recording = named.with_chains()
    recording.load(idle, path="/gone/idle.so")
    addresses = named.code_addresses(whole)
    sampled_at(whole, addresses, recording, path="/gone/program")

    with debuginfod(build, tmp_path / "served") as url:
        for kind in ("debuginfo", "executable"):
            wait_for(f"{url}/buildid/{whole.build_id}/{kind}")
        assert set(names()) == {None}
        assert not (tmp_path / "downloads").exists()
        client(url)
        named.assert_same_frames(frames_by_address(), addresses, whole)
        assert not (tmp_path / "downloads" / idle.build_id).exists()
        listing = backtrail("annotate", "--stdio", "work")
        assert "churn(first_of(&pair" in listing.stdout
        assert list((tmp_path / "downloads" / whole.build_id).glob("source*served.c"))


def test_a_server_that_hangs_costs_one_time_out(build, whole, client, monkeypatch):
    asked, done = [], threading.Event()

    class Silent(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            done.wait(60)

    recording = named.with_chains()
    library = Binary(build("names_other.c", "-g", "-shared"))
    recording.sample(recording.load(library, path="/gone/library.so")["far_away"])
    sampled_at(Binary(whole), ["work"], recording, path="/gone/program")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Silent) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        client(f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "1")
        try:
            searched = findings("-j1", timeout=40)["missing"]["searched"]
        finally:
            done.set()
            server.shutdown()
    assert "debuginfod did not answer within 1 s" in searched
    assert len(set(asked)) == 1


def test_a_download_of_unknown_size_goes_on_while_data_comes(whole, client, monkeypatch):
    binary = Binary(whole)
    run("strip", "-o", "stripped", whole)

    class Slow(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(whole.read_bytes())
            for _ in range(50):  # the library itself wants 100 KB a second
                self.wfile.write(bytes(100_000))
                time.sleep(0.1)

    sampled_at(Binary(os.path.abspath("stripped")), [binary["work"]])
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Slow) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        client(f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "3")
        try:
            assert names() == ["work"]
        finally:
            server.shutdown()
