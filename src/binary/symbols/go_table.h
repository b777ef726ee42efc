#pragma once

#include "binary/symbols/elf_file.h"
#include "binary/symbols/symbol_table.h"

// The table of functions that Go's runtime needs, which no stripping removes. These read the layout
// of Go 1.18 and later, and find nothing in any other file.
namespace bt::symbols {

void add_go_symbols(const ElfFile& file, SymbolTable& table);

// Whether this is the symbol of a function at the root of a goroutine or thread.
bool starts_go_thread(std::string_view symbol);

// The addresses that Go's own tools made the code of: not that of C.
struct GoCode {
  u64 start = 0;
  u64 end = 0;

  bool contains(u64 address) const { return address - start < end - start; }
};
GoCode find_go_code(const ElfFile& file);

}  // namespace bt::symbols
