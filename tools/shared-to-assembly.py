"""Prints a shared C library for x86-64 as assembly, so that it can be linked statically.

    shared-to-assembly.py LIBRARY.so

Debian has no static archive of libipt or Zydis. Their loaded image becomes one read-only section,
and what the loader would have filled in becomes references for the linker. That suits only a
library with no constructors and no variables that change.
"""
import sys

from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_RELOC_TYPE_x64 as RELOCATION

POINTERS = {RELOCATION[f"R_X86_64_{name}"] for name in ("64", "GLOB_DAT", "JUMP_SLOT", "RELATIVE")}


def image_of(library: ELFFile) -> bytearray:
    image = bytearray()
    for segment in library.iter_segments("PT_LOAD"):
        image += bytes(segment["p_vaddr"] - len(image))
        image += segment.data().ljust(segment["p_memsz"], b"\0")
    return image


def pointers_of(library: ELFFile) -> dict[int, str]:
    """By their offset in the image."""
    symbols = library.get_section_by_name(".dynsym")
    pointers = {}
    for section in library.iter_sections("SHT_RELA"):
        for relocation in section.iter_relocations():
            if relocation["r_info_type"] not in POINTERS:
                sys.exit(f"a relocation of type {relocation['r_info_type']} is not supported")
            name = symbols.get_symbol(relocation["r_info_sym"]).name or "image"
            pointers[relocation["r_offset"]] = f"{name} + {relocation['r_addend']}"
    return pointers


def main() -> None:
    with open(sys.argv[1], "rb") as file:
        library = ELFFile(file)
        image, pointers = image_of(library), pointers_of(library)
        print('.section .note.GNU-stack, "", @progbits\n.text\n.balign 4096\nimage:')
        done = 0
        for offset in [*sorted(pointers), len(image)]:
            for start in range(done, offset, 64):
                print(".byte", ",".join(map(str, image[start:min(start + 64, offset)])))
            if offset in pointers:
                print(".quad", pointers[offset])
            done = offset + 8
        for symbol in library.get_section_by_name(".dynsym").iter_symbols():
            if isinstance(symbol["st_shndx"], int):
                print(f".globl {symbol.name}\n{symbol.name} = image + {symbol['st_value']}")
            elif symbol["st_info"]["bind"] == "STB_WEAK":
                print(".weak", symbol.name)


if __name__ == "__main__":
    main()
