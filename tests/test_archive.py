"""`backtrail archive`, and reading archives where none of the files exist."""
import io
import os
import re
import shutil
import tarfile
from pathlib import Path

import pytest

from support import named
from support.binaries import Binary
from support.exports import sampled
from support.generated import JitDump
from support.perfdata import KERNEL_START
from support.programs import FIXTURES, backtrail, run

ARCHIVE = "perf.data.tar.zst"
REPORT = ("report", "--stdio", "-s", "dso,sym,srcline", "-g", "address")


@pytest.fixture
def machine(tmp_path):
    """A recording that needs one file of each kind. All of them are in the folder `there`."""
    there = tmp_path / "there"
    (there / "tmp").mkdir(parents=True)
    long_name = "sources/" + "long/" * 30 + "plain.c"
    (there / long_name).parent.mkdir(parents=True)
    shutil.copy(FIXTURES / "names_plain.c", there / long_name)
    recording = named.with_chains()
    for name, flags in [("split", ["-gsplit-dwarf"]), ("no-id", ["-Wl,--build-id=none"]),
                        ("stripped", ["-DSEED=3"]), ("twin", ["-DSEED=4"])]:
        run("gcc", "-O2", "-g", *flags, long_name, "-o", name, cwd=there)
    run("dwz", "-m", "common", "-r", "stripped", "twin", cwd=there)
    addresses = range(*(lambda start, size: (start, start + size, 4))(
        *Binary(there / "twin").symbols["work"]))
    named.split_debug_file(there / "stripped", there / "stripped", there / "stripped.debug")
    run("objcopy", "--add-gnu-debuglink=stripped.debug", "stripped", cwd=there)
    for number, name in enumerate(["split", "no-id", "stripped"], 1):
        loaded = recording.load(Binary(there / name), number << 40, path=f"/{name}")
        for address in addresses:
            recording.sample(loaded[address], [loaded[address]])
    recording.load(Binary(there / "twin"), path="/twin")

    (there / "tmp/perf-100.map").write_text("1000 10 from_the_map\n")
    dump = JitDump()
    dump.load(1, 0x1100, bytes(16), "from_the_dump")
    (there / "jit-100.dump").write_bytes(dump.bytes)
    (there / "kallsyms").write_text(
        f"{KERNEL_START:x} T _text\n{KERNEL_START + 16:x} T from_the_list")
    recording.mmap("//anon", 0x1000, 0x1000)
    recording.mmap("/jit-100.dump", 0x9000, 0x1000)
    recording.kernel()
    for address in (0x1000, 0x1100, KERNEL_START + 16):
        recording.sample(address, [address])
    return recording


THERE = ("--symfs", "there", "--kallsyms", "there/kallsyms")


def members():
    plain = run("zstd", "-dc", ARCHIVE, binary=True).stdout
    with tarfile.open(fileobj=io.BytesIO(plain)) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


@pytest.mark.parametrize("form", ["file", "pipe", "zstd", "directory"])
def test_an_archive_gives_the_same_output_without_the_files(machine, form):
    machine.write(form=form)
    commands = [REPORT, ("script", "-F", "+srcline")]
    before = [backtrail(*command, *THERE).stdout for command in commands]
    for word in ("from_the_map", "from_the_dump", "from_the_list", "mix plain.c:"):
        assert word in before[0]
    backtrail("archive", *THERE)
    shutil.rmtree("there")
    present = set(Path().rglob("*"))
    assert [backtrail(*command, "-i", ARCHIVE).stdout for command in commands] == before
    assert backtrail(*REPORT, "-i", "-", input=Path(ARCHIVE).read_bytes()).stdout == before[0]
    assert set(Path().rglob("*")) == present

    backtrail("archive", ARCHIVE, "-o", "again")
    assert backtrail(*REPORT, "-i", "again").stdout == before[0]
    run("zstd", "-d", ARCHIVE)
    assert backtrail(*REPORT, "-i", "perf.data.tar").stdout == before[0]


def test_it_is_a_tar_file_of_only_what_was_hit(machine):
    backtrail("archive", *THERE, "-i", "-", input=machine.as_pipe())
    packed = members()
    assert packed["perf.data"] == machine.as_pipe()
    assert [content for name, content in packed.items() if name.endswith("long/plain.c")] == [
        (FIXTURES / "names_plain.c").read_bytes()]
    assert not any("twin" in name for name in packed)
    machine.write()
    backtrail("archive", *THERE, "--no-sources")
    assert not any("sources" in name for name in members())


def test_sources_come_from_the_archive(machine):
    machine.write()
    backtrail("archive", *THERE)
    shutil.rmtree("there")
    assert "churn(first_of(&pair" in backtrail("annotate", "--stdio", "-i", ARCHIVE, "work").stdout


def test_paths_cannot_climb_out(tmp_path):
    Path("a/b").mkdir(parents=True)
    shutil.copy(FIXTURES / "names_plain.c", "up.c")
    run("gcc", "-g", "../../up.c", "-o", "program", cwd="a/b")
    named.sampled_at(Binary(tmp_path / "a/b/program"), ["work"],
                     path=f"/../..{tmp_path}/a/b/program")
    backtrail("archive")
    assert len(members()) == 3
    assert not any(name.startswith("/") or ".." in name.split("/") for name in members())


def test_a_hostile_archive_writes_nothing(machine, tmp_path):
    Path("inner").mkdir()
    with tarfile.open("inner/hostile.tar", "w", format=tarfile.GNU_FORMAT) as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        archive.addfile(link)
        for name in ("../escaped", f"{tmp_path}/escaped", "link/escaped", "perf.data"):
            member = tarfile.TarInfo(name)
            member.size = len(machine.as_file())
            archive.addfile(member, io.BytesIO(machine.as_file()))
    present = set(tmp_path.rglob("*"))
    assert "no-id" in backtrail(*REPORT, "-i", "hostile.tar", cwd="inner").stdout
    assert set(tmp_path.rglob("*")) == present


def test_a_cut_archive_gives_what_it_has(machine):
    machine.write()
    backtrail("archive", *THERE)
    os.truncate(ARCHIVE, os.path.getsize(ARCHIVE) // 2)
    result = backtrail("script", "-G", "-F", "time", "-i", ARCHIVE)
    assert len(result.stdout.split()) == len(machine.sample_times)
    assert "archive is cut short" in result.stderr


def test_refusals(machine):
    machine.write()
    assert "recording itself" in backtrail("archive", "-o", "perf.data", check=False).stderr
    assert Path("perf.data").read_bytes() == machine.as_file()
    Path("text.zst").write_bytes(run("zstd", "-c", "--stream-size=999", input=b"x" * 999,
                                     binary=True).stdout)
    assert "neither a recording nor" in backtrail("report", "-i", "text.zst", check=False).stderr
    frame = run("zstd", "-c", f"--stream-size={4 << 20}", input=bytes(4 << 20), binary=True).stdout
    Path("bomb").write_bytes(frame * 10000)
    assert "limit of 1000-fold" in backtrail("report", "-i", "bomb", check=False).stderr


def test_archive_and_what_it_unpacks_to_are_private(export_program):
    sampled(export_program).write()
    Path("old.tar.zst").touch()
    os.chmod("old.tar.zst", 0o644)
    for name in "old.tar.zst", "new.tar.zst":
        backtrail("archive", "-o", name, umask=0o022)
        assert os.stat(name).st_mode & 0o777 == 0o600
    assert re.search(r"^-rw------- .* perf.data$", run("tar", "-tvf", name).stdout, re.M)
