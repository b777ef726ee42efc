#pragma once

#include "binary/symbols/elf_file.h"

namespace bt::symbols {

// A build id does not settle this: BOLT gives all its outputs from one input the same. Compares the
// code itself, or if a file lacks it, the places of sections and functions.
bool have_same_code(const ElfFile& one, const ElfFile& other);

}  // namespace bt::symbols
