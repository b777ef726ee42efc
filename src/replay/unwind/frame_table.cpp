#include "replay/unwind/frame_table.h"

#include <dwarf.h>

#include "base/error.h"
#include "binary/symbols/elf_file.h"
#include "replay/unwind/frame_program.h"

namespace bt::unwind {

struct FrameTable::Common {
  FrameRule rule;
  u64 code_factor = 1;
  i64 data_factor = 1;
  u8 pointer_encoding = DW_EH_PE_absptr;
  bool has_augmentation = false;
  ByteReader instructions;
};

struct FrameTable::Entry {
  Common common;
  u64 start = 0;
  u64 length = 0;
  ByteReader instructions;
};

FrameTable::FrameTable(const symbols::ElfFile& file, std::string_view section_name)
    : is_eh_frame_(section_name == ".eh_frame"),
      swapped_(file.swapped()),
      address_size_(file.is_64_bit() ? 8 : 4) {
  if (!file.has(section_name)) return;
  try {
    section_ = file.contents(section_name);
    section_address_ = file.section(section_name)->address;
    if (!is_eh_frame_ || !file.has(".eh_frame_hdr")) return;
    // Every linker writes the same encodings: a relative pointer, a count, then 32-bit pairs.
    ByteReader in(file.contents(".eh_frame_hdr"), swapped_);
    if (as_text(in.bytes(4)) != "\x01\x1b\x03\x3b") return;
    const u64 count = in.skip(4).read<u32>();
    sorted_entries_ = in.bytes(8 * count);
    header_address_ = file.section(".eh_frame_hdr")->address;
  } catch (const Error&) {
    sorted_entries_ = {};
  }
}

u64 FrameTable::read_pointer(ByteReader& in, u8 encoding) const {
  const u64 here = section_address_ + (in.rest().data() - section_.data());
  const u64 base = (encoding & 0x70) == DW_EH_PE_pcrel ? here : 0;
  switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
      return base + in.read_sized(address_size_);
    case DW_EH_PE_uleb128:
      return base + in.uleb();
    case DW_EH_PE_sleb128:
      return base + in.sleb();
    case DW_EH_PE_udata2:
      return base + in.read<u16>();
    case DW_EH_PE_sdata2:
      return base + in.read<i16>();
    case DW_EH_PE_udata4:
      return base + in.read<u32>();
    case DW_EH_PE_sdata4:
      return base + in.read<i32>();
    default:
      return base + in.read<u64>();
  }
}

// The body of the entry at `offset`. `common_offset` stays empty if it is a common entry itself.
ByteReader FrameTable::entry_at(u64 offset, std::optional<u64>& common_offset) const {
  ByteReader in = ByteReader(section_, swapped_).seek(offset);
  const u32 length = in.read<u32>();
  const bool is_64_bit = length == UINT32_MAX;
  const u64 size = is_64_bit ? in.read<u64>() : length;
  const u64 link_offset = in.offset();
  ByteReader body = in.slice(size);
  if (body.done()) return body;
  const u64 link = body.read_sized(is_64_bit && !is_eh_frame_ ? 8 : 4);
  if (is_eh_frame_ && link != 0) common_offset = link_offset - link;
  if (!is_eh_frame_ && link != (is_64_bit ? UINT64_MAX : UINT32_MAX)) common_offset = link;
  return body;
}

FrameTable::Common FrameTable::read_common(u64 offset) const {
  std::optional<u64> none;
  ByteReader in = entry_at(offset, none);
  const u8 version = in.read<u8>();
  const std::string_view augmentation = in.c_string();
  if (augmentation.size() > 16) fail("not a usable CIE");
  if (version >= 4) in.skip(2);
  Common common;
  common.code_factor = in.uleb();
  common.data_factor = in.sleb();
  common.rule.return_register = version == 1 ? in.read<u8>() : in.uleb();
  common.has_augmentation = augmentation.starts_with('z');
  if (none || (!common.has_augmentation && !augmentation.empty())) fail("not a usable CIE");
  ByteReader data = in.slice(common.has_augmentation ? in.uleb() : 0);
  for (const char letter : augmentation) {
    if (letter == 'R') common.pointer_encoding = data.read<u8>();
    if (letter == 'P') read_pointer(data, data.read<u8>());
    if (letter == 'L') data.skip(1);
    if (letter == 'S') common.rule.is_signal_frame = true;
  }
  common.instructions = in;
  return common;
}

FrameTable::Entry FrameTable::read_entry(u64 offset) const {
  std::optional<u64> common_offset;
  ByteReader in = entry_at(offset, common_offset);
  if (!common_offset) return {};
  Entry entry{read_common(*common_offset)};
  entry.start = read_pointer(in, entry.common.pointer_encoding);
  entry.length = read_pointer(in, entry.common.pointer_encoding & 0x0f);
  if (entry.common.has_augmentation) in.skip(in.uleb());
  entry.instructions = in;
  return entry;
}

std::optional<u64> FrameTable::search_header(u64 address) const {
  const auto field = [&](size_t row, size_t column) {
    return header_address_ + load<i32>(&sorted_entries_[8 * row + 4 * column], swapped_);
  };
  size_t low = 0;
  for (size_t high = sorted_entries_.size() / 8; low < high;) {
    const size_t middle = (low + high) / 2;
    if (field(middle, 0) <= address)
      low = middle + 1;
    else
      high = middle;
  }
  if (low == 0) return std::nullopt;
  return field(low - 1, 1) - section_address_;
}

RangeMap FrameTable::index_entries() const {
  std::vector<RangeMap::Range> ranges;
  try {
    for (u64 offset = 0; offset < std::min<u64>(section_.size(), RangeMap::kNone);) {
      const Entry entry = read_entry(offset);
      if (entry.start != 0)  // 0 marks a function that the linker dropped
        ranges.push_back({entry.start, entry.start + entry.length, static_cast<u32>(offset)});
      std::optional<u64> unused;
      const Bytes body = entry_at(offset, unused).rest();
      offset = body.data() + body.size() - section_.data();
    }
  } catch (const Error&) {
    ranges.shrink_to_fit();  // the entries before the damage stay usable
  }
  return RangeMap(std::move(ranges));
}

std::optional<FrameRule> FrameTable::rule_at(u64 address) const {
  std::optional<u64> offset;
  if (!sorted_entries_.empty()) {
    offset = search_header(address);
  } else if (const u32 found = index_.get([this] { return index_entries(); }).find(address);
             found != RangeMap::kNone) {
    offset = found;
  }
  if (!offset) return std::nullopt;
  try {
    const Entry entry = read_entry(*offset);
    if (address - entry.start >= entry.length) return std::nullopt;
    const Common& common = entry.common;
    return run_frame_program(
        {common.instructions, entry.instructions, common.code_factor, common.data_factor},
        common.rule, address - entry.start);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace bt::unwind
