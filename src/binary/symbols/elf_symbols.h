#pragma once

#include "binary/symbols/elf_file.h"
#include "binary/symbols/symbol_table.h"

namespace bt::symbols {

// Adds the functions and variables of .symtab and .dynsym.
void add_elf_symbols(const ElfFile& file, SymbolTable& table);

// Adds NAME@plt for each stub. Stubs of ifuncs take their names from `table`, so this comes last.
void add_plt_symbols(const ElfFile& file, SymbolTable& table);

}  // namespace bt::symbols
