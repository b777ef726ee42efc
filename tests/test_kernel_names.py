"""kallsyms, vmlinux, modules and the vDSO."""
import re
import shutil
import struct
from pathlib import Path

import pytest

from support import named
from support.binaries import Binary
from support.named import by_build_id, findings, frames_by_address, made_here, names, with_chains
from support.perfdata import KERNEL_START, USER
from support.programs import backtrail, need, run

MODULE = 0xffffffffc0200000
SLIDE = 0x1e00000
KALLSYMS = f"""{KERNEL_START:x} T _text
{KERNEL_START + 0x1a0:x} t schedule_tail
{KERNEL_START + 0x2b0:x} T vfs_read
{KERNEL_START + 0x9000:x} T _etext
{MODULE:x} t nf_hook\t[nf_tables]
{MODULE + 0xc0:x} t nf_drop\t[nf_tables]
"""
FLAGS = ("-O2", "-g", "-fno-pie", "-mcmodel=kernel", "-fno-toplevel-reorder", "-nostdlib",
         "-Wl,--build-id")


def listed_kernel(slide=0, **options):
    recording = with_chains()
    recording.kernel(KERNEL_START + slide, **options)
    recording.kernel(MODULE, 0x4000, "/lib/modules/6.1.0/nf-tables.ko.xz", 0)
    for address in (KERNEL_START + slide + 0x2af, KERNEL_START + slide + 0x2b0, MODULE + 0xc4):
        recording.sample(address)
    recording.write()


def upper_case_hex(text):
    return re.sub(r"^\w+", lambda address: address[0].upper(), text, flags=re.M)


@pytest.mark.parametrize("saved", [
    str, upper_case_hex, str.rstrip, lambda text: text.replace("\n", "\r\n"),
    lambda text: text.replace("\n", "\r"),
    lambda text: "\ufeff" + text, lambda text: text.replace("\n", "  \n\n"),
    lambda text: "".join(reversed(text.splitlines(keepends=True)))])
def test_kallsyms_as_people_save_it(saved):
    Path("list").write_bytes(saved(KALLSYMS).encode())
    listed_kernel()
    assert names("--kallsyms", "list") == ["schedule_tail", "vfs_read", "nf_drop"]


def test_kallsyms_of_another_boot_names_the_kernel_but_not_its_modules():
    Path("list").write_text(KALLSYMS)
    listed_kernel(SLIDE)
    assert names("--kallsyms", "list") == ["schedule_tail", "vfs_read", None]


def test_a_kernel_without_lines_is_no_cause_for_a_warning():
    Path("list").write_text(KALLSYMS)
    recording = with_chains()
    recording.kernel(KERNEL_START)
    recording.sample(KERNEL_START + 0x2b0)
    recording.write()
    assert backtrail("report", "--stdio", "-s", "srcline", "--kallsyms", "list").stderr == ""
    assert "no source line in [kernel" in backtrail("doctor", "--kallsyms", "list").stdout


def test_kallsyms_in_the_cache(tmp_path):
    folder = by_build_id(tmp_path / ".debug", "ab" * 20)
    folder.mkdir()
    (folder / "kallsyms").write_text(KALLSYMS)
    listed_kernel(build_id="ab" * 20)
    assert names() == ["schedule_tail", "vfs_read", "nf_drop"]


def test_zeroed_kallsyms():
    Path("list").write_text(re.sub(r"^\w+", "0" * 16, KALLSYMS, flags=re.M))
    listed_kernel()
    assert names("--kallsyms", "list") == [None] * 3
    assert "kptr_restrict" in backtrail("report", "--stdio", "--kallsyms", "list").stderr


def test_the_running_kernel_serves_only_its_own_recordings():
    listed = {name: int(address, 16) for address, _, name, *_ in
              map(str.split, Path("/proc/kallsyms").read_text().splitlines())}
    notes = Path("/sys/kernel/notes").read_bytes()
    own = re.search(re.escape(struct.pack("III", 4, 20, 3)) + b"GNU\0(.{20})", notes, re.S)
    if not listed.get("_text") or not own:
        pytest.skip("the kernel hides its addresses or its build id")

    def named_with(build_id, here=False, start=listed["_text"]):
        recording = made_here(with_chains()) if here else with_chains()
        recording.kernel(start, build_id=build_id)
        recording.sample(start - listed["_text"] + listed["vfs_read"] + 1)
        recording.write()
        return names()

    assert named_with(own[1].hex()) == ["vfs_read"]
    assert named_with(None, here=True) == ["vfs_read"]
    assert named_with("ab" * 20, here=True) == [None]
    assert named_with(None) == [None]
    assert named_with(None, here=True, start=listed["_text"] + SLIDE) == [None]


@pytest.fixture
def vmlinux(build):
    return Binary(build("names_kernel.c", *FLAGS, "-static", f"-Wl,-Ttext={KERNEL_START:#x}"))


@pytest.mark.parametrize("slide", [0, SLIDE])
def test_vmlinux(vmlinux, slide):
    addresses = named.code_addresses(vmlinux)
    recording = with_chains()
    recording.kernel(KERNEL_START + slide, offset=vmlinux["_text"] + slide,
                     build_id=vmlinux.build_id)
    for address in addresses:
        recording.sample(address + slide, chain=[address + slide])
    recording.write()
    named.assert_same_frames(frames_by_address("-k", vmlinux.path), addresses, vmlinux, 2)


def test_vmlinux_of_another_build(vmlinux):
    recording = with_chains()
    recording.kernel(offset=vmlinux["_text"], build_id="ab" * 20)
    recording.sample(vmlinux["handle_packet"])
    recording.write()
    assert names("-k", vmlinux.path) == [None]
    assert "another build id" in findings("-k", vmlinux.path)["other-build"]["problem"]


def test_a_kernel_whose_address_was_hidden_is_not_guessed(vmlinux):
    shutil.copy(vmlinux.path, "vmlinux")
    recording = with_chains()
    recording.kernel(0, 0, build_id=vmlinux.build_id)
    recording.sample(vmlinux["handle_packet"])
    recording.write()
    assert names() == [None]
    assert names("-k", "vmlinux") == ["handle_packet"]


@pytest.mark.parametrize("packer, suffix", [(None, ""), ("xz", ".xz"), ("zstd", ".zst"),
                                            ("gzip", ".gz")])
def test_module(build, tmp_path, packer, suffix):
    module = build("names_kernel.c", *FLAGS, "-r")
    # The oracle is the same code, linked as the kernel lays it out.
    Path("layout").write_text("SECTIONS { .text 0x10000 : { *(.text) *(.text.unlikely) } }")
    run("ld", "-T", "layout", module, "-o", "linked")
    linked = Binary(tmp_path / "linked")
    path = tmp_path / f"packet-filter.ko{suffix}"
    path.write_bytes(run(need(packer), "-c", module, binary=True).stdout if packer
                     else module.read_bytes())
    addresses = named.code_addresses(linked)
    recording = with_chains()
    recording.kernel()
    recording.kernel(MODULE, 0x4000, path, 0, Binary(module).build_id)
    for address in addresses:
        recording.sample(MODULE + address - 0x10000, chain=[MODULE + address - 0x10000])
    recording.write()
    found = {offset + 0x10000: frames for offset, frames in frames_by_address().items()}
    named.assert_same_frames(found, addresses, linked, 2)
    assert found[linked["drop_packet"]][-1].function == "drop_packet"
    assert list(named.chains_by("dso")) == ["[packet_filter]"]

    recording.build_ids[str(path)] = ("ab" * 20, 1)
    recording.write()
    assert set(names()) == {None}


def test_vdso(tmp_path):
    start, end = (int(number, 16) for number in re.search(
        r"(\w+)-(\w+) .*\[vdso\]", Path("/proc/self/maps").read_text()).groups())
    with open("/proc/self/mem", "rb") as memory:
        memory.seek(start)
        Path("vdso").write_bytes(memory.read(end - start))
    address = re.search(r"(\w+) T __(vdso|kernel)_clock_getres", run("nm", "-D", "vdso").stdout)[1]

    def named_with(build_id):
        recording = with_chains()
        recording.mmap("[vdso]", 0x7fff00000000, end - start)
        recording.build_ids["[vdso]"] = (build_id, USER)
        recording.sample(0x7fff00000000 + int(address, 16))
        recording.write()
        return names()

    assert named_with(Binary(tmp_path / "vdso").build_id)[0].endswith("_clock_getres")
    assert named_with("ab" * 20) == [None]
