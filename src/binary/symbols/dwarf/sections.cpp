#include "binary/symbols/dwarf/sections.h"

#include <dwarf.h>
#include <elf.h>

#include "base/error.h"
#include "base/parallel.h"
#include "binary/symbols/elf_file.h"

namespace bt::symbols::dwarf {

Sections Sections::of(const ElfFile& file, std::string_view suffix) {
  // Largest first, so that the others are decompressed beside it.
  static constexpr std::pair<const char*, Bytes Sections::*> kMembers[] = {
      {".debug_info", &Sections::info},         {".debug_line", &Sections::line},
      {".debug_str", &Sections::str},           {".debug_rnglists", &Sections::rnglists},
      {".debug_ranges", &Sections::ranges},     {".debug_abbrev", &Sections::abbrev},
      {".debug_line_str", &Sections::line_str}, {".debug_str_offsets", &Sections::str_offsets},
      {".debug_addr", &Sections::addr}};
  Sections sections;
  sections.swapped = file.swapped();
  sections.lowest_code_address = UINT64_MAX;
  for (const ElfSection& section : file.sections())
    if ((section.flags & SHF_EXECINSTR) && section.size > 0)
      sections.lowest_code_address = std::min(sections.lowest_code_address, section.address);
  parallel_for(std::size(kMembers), [&](size_t i) {
    sections.*kMembers[i].second = file.contents(std::string(kMembers[i].first).append(suffix));
  });
  return sections;
}

u64 Encoding::read_length(ByteReader& in) {
  const u32 length = in.read<u32>();
  offset_size = length == UINT32_MAX ? 8 : 4;
  return length == UINT32_MAX ? in.read<u64>() : length;
}

u64 Encoding::read_form(ByteReader& in, u16& form) const {
  if (form == DW_FORM_indirect) form = in.uleb();
  const auto block = [&in](u64 size) { return in.skip(size).offset() - size; };
  switch (form) {
    case DW_FORM_flag_present:
      return 1;
    case DW_FORM_data1:
    case DW_FORM_ref1:
    case DW_FORM_flag:
    case DW_FORM_strx1:
    case DW_FORM_addrx1:
      return in.read<u8>();
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_strx2:
    case DW_FORM_addrx2:
      return in.read<u16>();
    case DW_FORM_strx3:
    case DW_FORM_addrx3:
      return in.read_sized(3);
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_strx4:
    case DW_FORM_addrx4:
      return in.read<u32>();
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sup8:
    case DW_FORM_ref_sig8:
      return in.read<u64>();
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
      return in.uleb();
    case DW_FORM_sdata:
      return in.sleb();
    case DW_FORM_addr:
      return in.read_sized(address_size);
    case DW_FORM_ref_addr:
      return in.read_sized(version <= 2 ? address_size : offset_size);
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
      return offset_size == 4 ? in.read<u32>() : in.read<u64>();
    case DW_FORM_string: {
      const u64 start = in.offset();
      in.c_string();
      return start;
    }
    case DW_FORM_data16:
      return block(16);
    case DW_FORM_block1:
      return block(in.read<u8>());
    case DW_FORM_block2:
      return block(in.read<u16>());
    case DW_FORM_block4:
      return block(in.read<u32>());
    case DW_FORM_block:
    case DW_FORM_exprloc:
      return block(in.uleb());
    default:
      fail("the DWARF form {:#x} is not known", form);
  }
}

}  // namespace bt::symbols::dwarf
