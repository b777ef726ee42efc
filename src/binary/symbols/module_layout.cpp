#include "binary/symbols/module_layout.h"

#include <elf.h>

namespace bt::symbols {
namespace {

// Data and start-up code get memory of their own, which recordings do not describe.
constexpr u64 kElsewhere = u64{1} << 30;

// Of a relocation that stores an address; 0 for any other.
size_t absolute_size(u16 machine, u32 type) {
  if (machine == EM_X86_64) return type == R_X86_64_64 ? 8 : type == R_X86_64_32 ? 4 : 0;
  if (machine == EM_AARCH64) return type == R_AARCH64_ABS64 ? 8 : type == R_AARCH64_ABS32 ? 4 : 0;
  return 0;
}

}  // namespace

// The kernel's layout_sections() puts the executable sections first, in the order of the file.
std::vector<ElfSegment> lay_out_module(std::span<ElfSection> sections, Bytes file) {
  std::vector<ElfSegment> code;
  u64 code_end = 0;
  u64 other_end = kElsewhere;
  bool follows_stubs = false;  // whose size the kernel decides as it loads the module
  for (ElfSection& section : sections) {
    if (!(section.flags & SHF_ALLOC)) continue;
    const bool executable = section.flags & SHF_EXECINSTR;
    if (executable && section.name == ".plt") follows_stubs = true;
    const bool is_placed = executable && !section.name.starts_with(".init") && !follows_stubs;
    u64& end = is_placed ? code_end : other_end;
    const u64 alignment = std::max<u64>(section.alignment, 1);
    section.address = (end + alignment - 1) / alignment * alignment;
    end = section.address + section.size;
    const u64 offset = section.stored.empty() ? 0 : section.stored.data() - file.data();
    if (is_placed && section.size)
      code.push_back({offset, section.address, section.stored.size(), section.size, true});
  }
  return code;
}

MappedMemory relocated(const ElfFile& file, const ElfSection& section, Bytes contents) {
  MappedMemory memory = MappedMemory::copy_of(contents);
  const auto sections = file.sections();
  const auto table = std::ranges::find_if(sections, [&](const ElfSection& candidate) {
    return candidate.type == SHT_RELA && candidate.info == section.index;
  });
  if (table == sections.end() || table->link >= sections.size()) return memory;
  const std::vector<ElfSymbol> symbols = file.symbols(sections[table->link]);
  for (const ElfRelocation& relocation : file.relocations(*table)) {
    const size_t size = absolute_size(file.machine(), relocation.type);
    if (size == 0 || relocation.symbol >= symbols.size() || contents.size() < size ||
        relocation.offset > contents.size() - size)
      continue;
    const u64 value = symbols[relocation.symbol].value + relocation.addend;
    const bool is_little = (std::endian::native == std::endian::little) != file.swapped();
    for (size_t i = 0; i < size; ++i)
      memory.writable()[relocation.offset + (is_little ? i : size - 1 - i)] = value >> (8 * i);
  }
  return memory;
}

}  // namespace bt::symbols
