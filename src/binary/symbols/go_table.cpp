// The layouts are those of pcHeader, moduledata, functab and _func in Go's runtime/symtab.go and
// runtime2.go.
#include "binary/symbols/go_table.h"

#include <elf.h>

#include "base/error.h"

namespace bt::symbols {
namespace {

struct GoTable {
  ByteReader bytes;
  u64 count = 0;
  u64 text = 0;  // the address from which functions count their offsets
  u64 names = 0;
  u64 functions = 0;

  ByteReader at(u64 offset) const { return ByteReader(bytes).seek(offset); }
};

// From Go 1.26 on, and in position-independent code, only the module's description says where its
// code starts. It begins with the table's address, and may be left to the loader to fill in.
u64 text_of_module(const ElfFile& file, u64 table, size_t word) {
  const u64 text_field = 22 * word;
  for (const std::string_view name : {".rela", ".rela.dyn"}) {
    if (!file.has(name)) continue;
    const std::vector<ElfRelocation> relocations = file.relocations(*file.section(name));
    const auto module =
        std::ranges::find(relocations, static_cast<i64>(table), &ElfRelocation::addend);
    if (module == relocations.end()) continue;
    const auto text =
        std::ranges::find(relocations, module->offset + text_field, &ElfRelocation::offset);
    if (text != relocations.end()) return text->addend;
  }
  for (const std::string_view name : {".go.module", ".noptrdata"})
    for (ByteReader in(file.contents(name), file.swapped()); in.remaining() > text_field;)
      if (in.read_sized(word) == table) return in.skip(text_field - word).read_sized(word);
  return 0;
}

std::optional<GoTable> read_go_table(const ElfFile& file) {
  constexpr u32 kGo118 = 0xfffffff0;
  constexpr u32 kGo120 = 0xfffffff1;
  const ElfSection* section = file.section(".gopclntab");
  if (!section) section = file.section(".data.rel.ro.gopclntab");
  if (!section) return std::nullopt;
  GoTable table{ByteReader(section->stored, file.swapped())};
  ByteReader header = table.bytes;
  const u32 magic = header.read<u32>();
  const size_t word = header.skip(3).read<u8>();
  if ((magic != kGo118 && magic != kGo120) || (word != 4 && word != 8)) return std::nullopt;
  table.count = header.read_sized(word);
  table.text = header.skip(word).read_sized(word);
  table.names = header.read_sized(word);
  table.functions = header.skip(3 * word).read_sized(word);
  if (table.text == 0) table.text = text_of_module(file, section->address, word);
  return table.text ? std::optional(table) : std::nullopt;
}

}  // namespace

void add_go_symbols(const ElfFile& file, SymbolTable& table) try {
  const std::optional<GoTable> go = read_go_table(file);
  if (!go) return;
  ByteReader rows = go->at(go->functions);
  u64 start = rows.read<u32>();
  for (u64 i = 0; i < go->count; ++i) {
    const u32 name = go->at(go->functions + rows.read<u32>()).skip(4).read<u32>();
    const u64 end = rows.read<u32>();
    table.add({name_at(go->bytes.rest(), go->names + name), go->text + start, go->text + end});
    start = end;
  }
} catch (const Error&) {
  return;  // the functions before the damage stay
}

bool starts_go_thread(std::string_view symbol) {
  if (symbol.ends_with(".abi0")) symbol.remove_suffix(5);
  return symbol == "runtime.goexit" || symbol == "runtime.mstart" || symbol == "runtime.mstart0" ||
         symbol == "runtime.rt0_go";
}

GoCode find_go_code(const ElfFile& file) try {
  const std::optional<GoTable> go = read_go_table(file);
  if (!go) return {};
  return {go->text + go->at(go->functions).read<u32>(),
          go->text + go->at(go->functions + 8 * go->count).read<u32>()};
} catch (const Error&) {
  return {};
}

}  // namespace bt::symbols
