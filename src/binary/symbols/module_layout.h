#pragma once

#include "binary/symbols/elf_file.h"

// A kernel module is an object file: it has no addresses until the kernel loads it.
namespace bt::symbols {

// Gives the sections the addresses that they have in a module loaded at 0, and returns its code as
// segments. Returns none if the kernel's choice of addresses cannot be known.
std::vector<ElfSegment> lay_out_module(std::span<ElfSection> sections, Bytes file);

// A copy of a debug section with its references to other sections filled in.
MappedMemory relocated(const ElfFile& file, const ElfSection& section, Bytes contents);

}  // namespace bt::symbols
