#include "replay/unwind/frame_table.h"

#include <dwarf.h>

#include <array>

#include "base/error.h"
#include "binary/symbols/elf_file.h"

namespace bt::unwind {
namespace {

using Kind = RegisterRule::Kind;

constexpr size_t kMaxRememberedRows = 64;

struct Row {
  u64 base_register = 0;
  i64 base_offset = 0;
  Bytes base_expression;
  bool return_is_signed = false;
  std::array<RegisterRule, kRegisterCount> registers;
};

class Interpreter {
 public:
  explicit Interpreter(const FrameProgram& program) : program_(program) {}

  const Row& run(u64 distance) {
    for (ByteReader in = program_.common; !in.done();) execute(in);
    initial_ = row_;
    position_ = 0;
    for (ByteReader in = program_.own; !in.done() && position_ <= distance;) execute(in);
    return row_;
  }

 private:
  i64 scaled(u64 value) const { return static_cast<i64>(value * program_.data_factor); }

  void set(u64 number, Kind kind, i64 operand = 0, Bytes expression = {}) {
    if (number < kRegisterCount)
      row_.registers[number] = {kind, static_cast<u8>(number), operand, expression};
  }
  void restore(u64 number) {
    if (number < kRegisterCount) row_.registers[number] = initial_.registers[number];
  }
  void advance(u64 steps) { position_ += steps * program_.code_factor; }

  void execute(ByteReader& in) {
    const u8 opcode = in.read<u8>();
    const u8 operand = opcode & 0x3f;
    switch (opcode & 0xc0) {
      case DW_CFA_advance_loc:
        return advance(operand);
      case DW_CFA_offset:
        return set(operand, Kind::kSavedAtOffset, scaled(in.uleb()));
      case DW_CFA_restore:
        return restore(operand);
      default:
        if (!execute_general(opcode, in)) execute_for_register(opcode, in.uleb(), in);
    }
  }

  bool execute_general(u8 opcode, ByteReader& in) {
    switch (opcode) {
      case DW_CFA_nop:
        break;
      case DW_CFA_advance_loc1:
      case DW_CFA_advance_loc2:
      case DW_CFA_advance_loc4:
        advance(in.read_sized(size_t{1} << (opcode - DW_CFA_advance_loc1)));
        break;
      case DW_CFA_remember_state:
        if (remembered_.size() == kMaxRememberedRows) fail("frame rules nest too deeply");
        remembered_.push_back(row_);
        break;
      case DW_CFA_restore_state:
        if (remembered_.empty()) fail("no frame rules to restore");
        row_ = remembered_.back();
        remembered_.pop_back();
        break;
      case DW_CFA_def_cfa_offset:
        row_.base_offset = in.uleb();
        break;
      case DW_CFA_def_cfa_offset_sf:
        row_.base_offset = scaled(in.sleb());
        break;
      case DW_CFA_def_cfa_expression:
        row_.base_expression = in.bytes(in.uleb());
        break;
      case DW_CFA_AARCH64_negate_ra_state:
        row_.return_is_signed = !row_.return_is_signed;
        break;
      case DW_CFA_GNU_args_size:
        in.uleb();
        break;
      default:
        return false;
    }
    return true;
  }

  void execute_for_register(u8 opcode, u64 number, ByteReader& in) {
    switch (opcode) {
      case DW_CFA_def_cfa:
      case DW_CFA_def_cfa_sf:
        row_.base_offset =
            opcode == DW_CFA_def_cfa ? static_cast<i64>(in.uleb()) : scaled(in.sleb());
        [[fallthrough]];
      case DW_CFA_def_cfa_register:
        row_.base_register = number;
        row_.base_expression = {};
        return;
      case DW_CFA_offset_extended:
        return set(number, Kind::kSavedAtOffset, scaled(in.uleb()));
      case DW_CFA_offset_extended_sf:
        return set(number, Kind::kSavedAtOffset, scaled(in.sleb()));
      case DW_CFA_GNU_negative_offset_extended:
        return set(number, Kind::kSavedAtOffset, scaled(-in.uleb()));
      case DW_CFA_val_offset:
        return set(number, Kind::kIsOffset, scaled(in.uleb()));
      case DW_CFA_val_offset_sf:
        return set(number, Kind::kIsOffset, scaled(in.sleb()));
      case DW_CFA_restore_extended:
        return restore(number);
      case DW_CFA_undefined:
        return set(number, Kind::kUndefined);
      case DW_CFA_same_value:
        return set(number, Kind::kUnchanged);
      case DW_CFA_register:
        return set(number, Kind::kInRegister, static_cast<i64>(in.uleb()));
      case DW_CFA_expression:
        return set(number, Kind::kSavedAtExpression, 0, in.bytes(in.uleb()));
      case DW_CFA_val_expression:
        return set(number, Kind::kIsExpression, 0, in.bytes(in.uleb()));
      default:
        fail("the frame instruction {:#x} is not known", opcode);
    }
  }

  const FrameProgram& program_;
  Row row_;
  Row initial_;
  std::vector<Row> remembered_;
  u64 position_ = 0;
};

}  // namespace

struct FrameTable::Common {
  FrameRule rule;
  u64 code_factor = 1;
  i64 data_factor = 1;
  u8 pointer_encoding = DW_EH_PE_absptr;
  u8 handlers_encoding = DW_EH_PE_omit;
  bool has_augmentation = false;
  ByteReader instructions;
};

struct FrameTable::Entry {
  Common common;
  u64 start = 0;
  u64 length = 0;
  ByteReader augmentation;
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
    if (letter == 'L') common.handlers_encoding = data.read<u8>();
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
  if (entry.common.has_augmentation) entry.augmentation = in.slice(in.uleb());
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

std::optional<FrameTable::Entry> FrameTable::find_entry(u64 address) const try {
  std::optional<u64> offset;
  if (!sorted_entries_.empty()) {
    offset = search_header(address);
  } else if (const u32 found = index_.get([this] { return index_entries(); }).find(address);
             found != RangeMap::kNone) {
    offset = found;
  }
  if (!offset) return std::nullopt;
  Entry entry = read_entry(*offset);
  if (address - entry.start >= entry.length) return std::nullopt;
  return entry;
} catch (const Error&) {
  return std::nullopt;
}

std::optional<std::pair<u64, u64>> FrameTable::function_at(u64 address) const {
  const std::optional<Entry> entry = find_entry(address);
  if (!entry) return std::nullopt;
  return std::pair(entry->start, entry->start + entry->length);
}

// The Itanium ABI's language-specific data: a header, then a table of calls and their pads.
u64 FrameTable::landing_pad(const symbols::ElfFile& file, u64 address) const {
  try {
    std::optional<Entry> entry = find_entry(address);
    if (!entry || entry->common.handlers_encoding == DW_EH_PE_omit) return 0;
    ByteReader in(
        file.loaded_at(read_pointer(entry->augmentation, entry->common.handlers_encoding)),
        swapped_);
    if (in.read<u8>() != DW_EH_PE_omit) return 0;  // pads that count from another base
    if (in.read<u8>() != DW_EH_PE_omit) in.uleb();
    const u8 encoding = in.read<u8>();
    if (encoding != DW_EH_PE_uleb128 && encoding != DW_EH_PE_udata4) return 0;
    for (ByteReader calls = in.slice(in.uleb()); !calls.done(); calls.uleb()) {
      const auto next = [&] {
        return encoding == DW_EH_PE_uleb128 ? calls.uleb() : calls.read<u32>();
      };
      const u64 start = entry->start + next();
      const u64 length = next();
      const u64 pad = next();
      if (address - start < length) return pad ? entry->start + pad : 0;
    }
  } catch (const Error&) {
    return 0;
  }
  return 0;
}

std::optional<FrameRule> FrameTable::rule_at(u64 address) const try {
  const std::optional<Entry> entry = find_entry(address);
  if (!entry) return std::nullopt;
  const Common& common = entry->common;
  return run_frame_program(
      {common.instructions, entry->instructions, common.code_factor, common.data_factor},
      common.rule, address - entry->start);
} catch (const Error&) {
  return std::nullopt;
}

FrameRule run_frame_program(const FrameProgram& program, FrameRule rule, u64 distance) {
  Interpreter interpreter(program);
  const Row& row = interpreter.run(distance);
  rule.base_register = row.base_register;
  rule.base_offset = row.base_offset;
  rule.base_expression = row.base_expression;
  rule.return_is_signed = row.return_is_signed;
  rule.registers.reserve(8);
  for (const RegisterRule& changed : row.registers)
    if (changed.kind != Kind::kUnchanged) rule.registers.push_back(changed);
  return rule;
}

}  // namespace bt::unwind
