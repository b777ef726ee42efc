#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/lazy.h"
#include "base/range_map.h"
#include "binary/symbols/dwarf/sections.h"

namespace bt::symbols::dwarf {

class Unit;

struct SourceFile {
  std::string_view compilation_directory;
  std::string_view directory;
  std::string_view name;
  Bytes md5;  // empty when not recorded

  std::string path() const;
};

struct LineRow {
  u64 address = 0;
  u32 file = 1;
  u32 line = 1;  // 0 for code that belongs to no line
  u32 column = 0;
  u32 discriminator = 0;  // tells the blocks of one line apart
  bool is_statement = false;
  bool ends_sequence = false;
};

// One unit's mapping from addresses to lines. It stays encoded: a look-up resumes the line
// program at the nearest of the checkpoints that the first look-up leaves.
class LineTable {
 public:
  LineTable() = default;
  LineTable(const Unit& unit, u64 offset, std::string_view compilation_directory);

  // Null for a number that names no file.
  const SourceFile* file(u64 number) const {
    return number < files_.size() && !files_[number].name.empty() ? &files_[number] : nullptr;
  }
  size_t file_count() const { return files_.size(); }
  std::optional<LineRow> row_at(u64 address) const;
  // Every row, in the program's order, also of code that the linker dropped.
  void for_each_row(const std::function<void(const LineRow&)>& visit) const;

 private:
  struct Checkpoint {
    LineRow row;
    u64 next_instruction;
  };
  struct Index {
    std::vector<Checkpoint> checkpoints;
    RangeMap by_address;
  };

  void read_old_files(ByteReader& in, std::string_view compilation_directory);
  void read_files(ByteReader& in, const Unit& unit, const Encoding& encoding,
                  std::string_view compilation_directory);
  LineRow first_row() const { return {.is_statement = starts_as_statement_}; }
  bool step(ByteReader& in, LineRow& row) const;
  Index build_index() const;

  ByteReader program_;
  Bytes operand_counts_;
  u8 instruction_size_ = 1;
  bool starts_as_statement_ = true;
  i8 line_base_ = 0;
  u8 line_range_ = 1;
  u8 first_special_opcode_ = 1;
  u64 lowest_address_ = 0;
  std::vector<SourceFile> files_;
  std::unique_ptr<Lazy<Index>> index_ = std::make_unique<Lazy<Index>>();
};

}  // namespace bt::symbols::dwarf
