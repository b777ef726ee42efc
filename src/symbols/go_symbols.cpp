// The layout is that of pcHeader, functab and _func in Go's runtime/symtab.go and runtime2.go.
#include "symbols/go_symbols.h"

#include "base/error.h"

namespace bt::symbols {

void add_go_symbols(const ElfFile& file, SymbolTable& table) try {
  constexpr u32 kGo118 = 0xfffffff0;
  constexpr u32 kGo120 = 0xfffffff1;
  const ElfSection* section = file.section(".gopclntab");
  if (!section) section = file.section(".data.rel.ro.gopclntab");
  if (!section) return;
  const auto at = [&](u64 offset) {
    return ByteReader(section->stored, file.swapped()).seek(offset);
  };
  ByteReader header = at(0);
  const u32 magic = header.read<u32>();
  if (magic != kGo118 && magic != kGo120) return;
  const size_t word = header.skip(3).read<u8>();
  const u64 count = header.read_sized(word);
  const u64 text = header.skip(word).read_sized(word);
  const u64 names = header.read_sized(word);
  const u64 functions = header.skip(3 * word).read_sized(word);
  if (text == 0) return;  // left to the dynamic loader

  ByteReader rows = at(functions);
  u64 start = rows.read<u32>();
  for (u64 i = 0; i < count; ++i) {
    const u32 name = at(functions + rows.read<u32>()).skip(4).read<u32>();
    const u64 end = rows.read<u32>();
    table.add({name_at(section->stored, names + name), text + start, text + end});
    start = end;
  }
} catch (const Error&) {
  return;  // the functions before the damage stay
}

}  // namespace bt::symbols
