"""Code that a path and a build id do not settle: twins, copies, and ids that come late."""
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from support import named
from support.binaries import Binary
from support.exports import folded
from support.named import by_build_id, findings, names, sampled_at
from support.perfdata import Recording
from support.programs import backtrail, run
from support.reports import report


def twin(build, *flags):
    return Binary(build("twins.c", "-O2", "-fno-toplevel-reorder", "-falign-functions=64",
                        "-Wl,--build-id=0x" + "5e" * 20, *flags))


def hottest(*options):
    return report("-s", "sym", *options)[0]["Symbol"][4:]


@pytest.mark.parametrize("kept", ["elf", "debug"])
def test_debug_information_of_a_twin_is_refused(build, tmp_path, kept):
    ran, other = twin(build), twin(build, "-g", "-DSWAPPED")
    assert ran["busy"] == other["idle"]
    entry = by_build_id(tmp_path / ".debug", ran.build_id)
    entry.mkdir()
    run("objcopy", *["--only-keep-debug"] * (kept == "debug"), other.path, entry / kept)
    sampled_at(ran, [ran["busy"]])
    assert named.frames_by_address()[ran["busy"]] == [named.Frame("busy", "", 0)]
    assert "has its build id, but other code" in findings()["bad-debug-info"]["problem"]


def test_twins_stay_apart_in_one_recording_and_in_merged_ones(build):
    first, second = twin(build), twin(build, "-DSWAPPED")
    for binaries, path in (([first, second], "both.data"), ([first], "1.data"),
                           ([second], "2.data")):
        recording = Recording()
        for binary in binaries:
            recording.sample(recording.load(binary)["busy"])
        recording.write(path)
    assert folded("both.data") == folded("1.data", "2.data") == {"program;busy": 2000}


def test_each_round_keeps_its_names_when_a_twin_takes_the_path(build):
    start = time.time() - 1000
    for number, flags in enumerate([(), ("-DSWAPPED",), ()]):
        shutil.copy(twin(build, "-g", *flags).path, "server")
        os.utime("server", (start + 100 * number,) * 2)
        if number < 2:
            backtrail("record", "-e", "cpu-clock:u", "-o", f"{number}.data", "./server")
            os.utime(f"{number}.data", (start + 100 * number + 50,) * 2)
        assert [hottest("-i", path) for path in Path().glob("?.data")] == ["busy"] * min(
            number + 1, 2)


@pytest.fixture
def mover(build):
    library = build("moved_text.c", "-O2", "-shared", "-fPIC", "-DLIBRARY")
    return build("moved_text.c", "-O2", str(library))


@pytest.mark.parametrize("options", [(), ("-d",)])
def test_code_that_is_moved_to_anonymous_memory_keeps_its_names(mover, options):
    backtrail("record", "-e", "cpu-clock:u", *options, mover, 10**8)
    assert hottest() == "serve"


def test_so_does_code_that_was_moved_before_the_recording(mover):
    with subprocess.Popen([mover, str(10**11)], stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            backtrail("record", "-e", "cpu-clock:u", "-p", server.pid, "sleep", "0.3")
        finally:
            server.kill()
    assert hottest() == "serve"


@pytest.mark.parametrize("order", [1, -1])
def test_a_listed_copy_is_told_by_the_rest_of_the_code_beside_it(order):
    Path("wide.s").write_text("".join(f".text\n.type f{n},@function\nf{n}: .skip 4096\n"
                                      f".size f{n},4096\n" for n in range(2)))
    run("gcc", "-shared", "-nostdlib", "wide.s", "-o", "wide.so")
    library = Binary(Path("wide.so").resolve())
    (kept, moved), base = ["f0", "f1"][::order], 0x7f0000000000
    recording = Recording()
    for name in ("f0", "f1"):
        recording.mmap(library.path if name == kept else "//anon", base + library[name], 4096,
                       library[name], time=0)
    recording.sample(base + library[moved])
    recording.write()
    assert names() == [moved]


def test_generated_code_where_a_library_or_an_earlier_program_was_is_not_named_after_it(build):
    library = Binary(build("twins.c", "-O2", "-shared", "-fPIC"))
    recording = Recording()
    addresses = [recording.load(twin(build))["busy"]]
    recording.comm("next", is_exec=True)
    addresses.append(recording.load(library)["busy"])
    for address in addresses:
        recording.mmap("//anon", address & -4096, 4096, protection=7)
        recording.sample(address)
    recording.write()
    assert names() == [None, None]


def piped(build, tmp_path, samples_before_the_id):
    """The path has got another build since, and the cache has the one that ran."""
    ran = Binary(build("twins.c", "-O2", "-fno-toplevel-reorder", "-falign-functions=64"))
    shutil.copy(twin(build, "-DSWAPPED").path, "server")
    entry = by_build_id(tmp_path / ".debug", ran.build_id)
    entry.mkdir()
    shutil.copy(ran.path, entry / "elf")
    recording = Recording()
    address = recording.load(ran, path=tmp_path / "server")["busy"]
    ids = recording.build_id_records()
    recording.build_ids.clear()
    for where in [1] * 2000 + [address] * samples_before_the_id:
        recording.sample(where)
        recording.finish_round()
    recording.records += ids
    recording.sample(address)
    return recording.as_pipe()


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("early", [0, 50000])
def test_a_build_id_counts_wherever_it_comes_in_a_pipe(build, tmp_path, threads, early):
    stream = piped(build, tmp_path, early)
    stacks = backtrail("export", "--format", "folded", "-j", threads, "-i", "-", input=stream)
    assert f"program;busy {1000 * (early + 1)}" in stacks.stdout.splitlines()
    listed = backtrail("script", "-F", "ip,sym", "-j", threads, "-i", "-", input=stream)
    assert ("came after its samples" in listed.stderr) == bool(early)
    assert early or listed.stdout.split()[-1] == "busy"


def test_code_that_was_in_the_kernel_before_the_recording_is_listed(build, perf):
    Path("kallsyms").write_text(
        "ffffffff81000000 T _text\nffffffff82000000 T _etext\n"
        "ffffffffc0001000 t bpf_prog_0123456789abcdef_early\t[bpf]\n"
        "ffffffffc0001100 t of_a_module\t[module]\n"
        "ffffffffc0009000 t ftrace_trampoline\t[__builtin__ftrace]\n")
    preload = build("record_other_kallsyms.c", "-shared", "-fPIC")
    result = backtrail("record", "-N", "-e", "cpu-clock:k", "true", check=False, env=dict(
        os.environ, LD_PRELOAD=str(preload), ASAN_OPTIONS="verify_asan_link_order=0"))
    if "perf_event_paranoid" in result.stderr:
        pytest.skip("this user may not sample the kernel")
    listed = [line.split("PERF_RECORD_KSYMBOL ")[1] for line in
              run(perf, "script", "--show-bpf-events").stdout.splitlines() if "KSYMBOL" in line]
    assert listed[:2] == [
        "addr ffffffffc0001000 len 256 type 1 flags 0x0 name bpf_prog_0123456789abcdef_early",
        "addr ffffffffc0009000 len 4096 type 2 flags 0x0 name ftrace_trampoline"]
