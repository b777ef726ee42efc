#include "binary/symbols/dwarf/line_table.h"

#include <dwarf.h>

#include <algorithm>

#include "base/error.h"
#include "binary/symbols/dwarf/unit.h"

namespace bt::symbols::dwarf {
namespace {

constexpr int kRowsPerCheckpoint = 24;

struct PathEntry {
  std::string_view path;
  u64 directory = 0;
  Bytes md5;
};

// DWARF 5 describes the fields of directories and files before it lists them.
std::vector<PathEntry> read_path_entries(ByteReader& in, const Unit& unit,
                                         const Encoding& encoding) {
  std::vector<std::pair<u64, u16>> fields(in.read<u8>());
  for (auto& [content, form] : fields) {
    content = in.uleb();
    form = in.uleb();
  }
  const u64 count = in.uleb();
  if (count > in.remaining()) fail("a line table claims {} paths", count);
  std::vector<PathEntry> entries(count);
  for (PathEntry& entry : entries) {
    for (auto [content, form] : fields) {
      ByteReader start = in;
      const u64 value = encoding.read_form(in, form);
      if (content == DW_LNCT_path)
        entry.path = form == DW_FORM_string ? start.c_string() : unit.string(form, value);
      if (content == DW_LNCT_directory_index) entry.directory = value;
      if (content == DW_LNCT_MD5 && form == DW_FORM_data16) entry.md5 = start.bytes(16);
    }
  }
  return entries;
}

}  // namespace

std::string SourceFile::path() const {
  std::string joined;
  for (const std::string_view part : {compilation_directory, directory, name}) {
    if (part.starts_with('/')) joined.clear();
    if (!joined.empty() && !joined.ends_with('/') && !part.empty()) joined += '/';
    joined += part;
  }
  return joined;
}

LineTable::LineTable(const Unit& unit, u64 offset, std::string_view compilation_directory)
    : lowest_address_(unit.sections->lowest_code_address) {
  Encoding encoding = unit.encoding;
  ByteReader in = unit.sections->at(unit.sections->line, offset);
  in = in.slice(encoding.read_length(in));
  encoding.version = in.read<u16>();
  if (encoding.version < 2 || encoding.version > 5)
    fail("a line table has the unknown version {}", encoding.version);
  if (encoding.version >= 5) in.skip(2);
  ByteReader header = in.slice(in.read_sized(encoding.offset_size));
  program_ = in;

  instruction_size_ = header.read<u8>();
  if (encoding.version >= 4) header.skip(1);
  starts_as_statement_ = header.read<u8>();
  line_base_ = header.read<i8>();
  line_range_ = header.read<u8>();
  first_special_opcode_ = header.read<u8>();
  if (line_range_ == 0 || first_special_opcode_ == 0) fail("a line table's header is damaged");
  operand_counts_ = header.bytes(first_special_opcode_ - 1);
  if (encoding.version >= 5)
    read_files(header, unit, encoding, compilation_directory);
  else
    read_old_files(header, compilation_directory);
}

void LineTable::read_old_files(ByteReader& in, std::string_view compilation_directory) {
  std::vector<std::string_view> directories(1);
  for (auto path = in.c_string(); !path.empty(); path = in.c_string()) directories.push_back(path);
  files_.resize(1);
  for (auto name = in.c_string(); !name.empty(); name = in.c_string()) {
    const u64 directory = in.uleb();
    in.uleb();  // time
    in.uleb();  // size
    files_.push_back({compilation_directory,
                      directory < directories.size() ? directories[directory] : "", name});
  }
}

void LineTable::read_files(ByteReader& in, const Unit& unit, const Encoding& encoding,
                           std::string_view compilation_directory) {
  const std::vector<PathEntry> directories = read_path_entries(in, unit, encoding);
  const std::vector<PathEntry> files = read_path_entries(in, unit, encoding);
  files_.reserve(files.size());
  for (const PathEntry& entry : files) {
    // Directory 0 is the compilation directory itself.
    const bool known = entry.directory < directories.size();
    files_.push_back({known && entry.directory == 0 ? "" : compilation_directory,
                      known ? directories[entry.directory].path : "", entry.path, entry.md5});
  }
}

// Runs the program up to its next row. False at its end.
inline bool LineTable::step(ByteReader& in, LineRow& row) const {
  if (row.ends_sequence) row = first_row();
  row.discriminator = 0;
  const auto advance = [&](u64 instructions) { row.address += instructions * instruction_size_; };
  while (!in.done()) {
    const u8 opcode = in.read<u8>();
    if (opcode >= first_special_opcode_) {
      const u8 special = opcode - first_special_opcode_;
      advance(special / line_range_);
      row.line += line_base_ + special % line_range_;
      return true;
    }
    switch (opcode) {
      case 0: {
        ByteReader operands = in.slice(in.uleb());
        const u8 extended = operands.done() ? 0 : operands.read<u8>();
        if (extended == DW_LNE_set_address) row.address = operands.read_sized(operands.remaining());
        if (extended == DW_LNE_set_discriminator) row.discriminator = operands.uleb();
        if (extended != DW_LNE_end_sequence) break;
        row.ends_sequence = true;
        return true;
      }
      case DW_LNS_copy:
        return true;
      case DW_LNS_advance_pc:
        advance(in.uleb());
        break;
      case DW_LNS_advance_line:
        row.line += in.sleb();
        break;
      case DW_LNS_set_file:
        row.file = in.uleb();
        break;
      case DW_LNS_set_column:
        row.column = in.uleb();
        break;
      case DW_LNS_negate_stmt:
        row.is_statement = !row.is_statement;
        break;
      case DW_LNS_const_add_pc:
        advance((UINT8_MAX - first_special_opcode_) / line_range_);
        break;
      case DW_LNS_fixed_advance_pc:
        row.address += in.read<u16>();
        break;
      default:
        for (u8 count = operand_counts_[opcode - 1]; count > 0; --count) in.uleb();
    }
  }
  return false;
}

LineTable::Index LineTable::build_index() const {
  Index index;
  std::vector<RangeMap::Range> ranges;
  ByteReader in = program_;
  bool in_sequence = false;
  bool dropped = false;
  int rows = 0;
  try {
    for (LineRow row = first_row(); step(in, row); in_sequence = !row.ends_sequence) {
      // The linker leaves the rows of code that it dropped, at address 0 or all ones.
      if (!in_sequence) dropped = row.address < lowest_address_ || row.address >= UINT64_MAX - 1;
      if (dropped || (in_sequence && !row.ends_sequence && ++rows < kRowsPerCheckpoint)) continue;
      rows = 0;
      if (in_sequence) ranges.back().end = row.address;
      if (row.ends_sequence) continue;
      ranges.push_back({row.address, row.address, static_cast<u32>(index.checkpoints.size())});
      index.checkpoints.push_back({row, in.offset()});
    }
  } catch (const Error&) {
    if (ranges.empty()) throw;
  }
  // Of functions that the linker folded into one, the first keeps its entry, so its rows must win.
  std::ranges::reverse(index.checkpoints);
  for (RangeMap::Range& range : ranges) range.value = index.checkpoints.size() - 1 - range.value;
  index.by_address = RangeMap(std::move(ranges));
  return index;
}

std::optional<LineRow> LineTable::row_at(u64 address) const {
  const Index& index = index_->get([this] { return build_index(); });
  const u32 nearest = index.by_address.find(address);
  if (nearest == RangeMap::kNone) return std::nullopt;
  const Checkpoint& checkpoint = index.checkpoints[nearest];
  ByteReader in = program_;
  in.seek(checkpoint.next_instruction);
  LineRow found = checkpoint.row;
  for (LineRow row = found; step(in, row) && row.address <= address && !row.ends_sequence;)
    found = row;
  return found;
}

void LineTable::for_each_row(const std::function<void(const LineRow&)>& visit) const {
  ByteReader in = program_;
  for (LineRow row = first_row(); step(in, row);) visit(row);
}

}  // namespace bt::symbols::dwarf
