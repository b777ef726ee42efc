#pragma once

#include "base/types.h"

// Each feeds arbitrary bytes to a group of parsers. Refusing them with an Error is success.
namespace bt::fuzz {

// A recording or an archive, through reading, unwinding and doctor.
void recording(Bytes input);
// An ELF file: symbols, PLT, DWARF, split DWARF and call frame information.
void binary(Bytes input);
// By the first byte: perf map, kallsyms, jitdump, mangled name, source text or tar.
void lists(Bytes input);

}  // namespace bt::fuzz
