#pragma once

#include <optional>
#include <vector>

#include "base/byte_reader.h"
#include "base/lazy.h"
#include "base/range_map.h"

namespace bt::symbols {
class ElfFile;
}

namespace bt::unwind {

// The general registers of x86-64 and AArch64, by DWARF number.
inline constexpr unsigned kRegisterCount = 32;

// How to find the value that a register had in the caller.
struct RegisterRule {
  enum class Kind : u8 {
    kUnchanged,
    kUndefined,
    kSavedAtOffset,  // from the frame's address
    kIsOffset,
    kInRegister,
    kSavedAtExpression,
    kIsExpression,
  };
  Kind kind = Kind::kUnchanged;
  u8 number = 0;
  i64 operand = 0;
  Bytes expression;
};

// How to step from one instruction to its caller.
struct FrameRule {
  // The frame's address (the CFA) is a register plus an offset, unless an expression gives it.
  u64 base_register = 0;
  i64 base_offset = 0;
  Bytes base_expression;
  std::vector<RegisterRule> registers;
  u64 return_register = 0;
  bool is_signal_frame = false;
  bool return_is_signed = false;  // AArch64 pointer authentication
};

// The call frame information of .eh_frame or .debug_frame.
class FrameTable {
 public:
  FrameTable(const symbols::ElfFile& file, std::string_view section_name);
  // An .eh_frame of a 64-bit program, in this machine's byte order, that lies at `address`.
  FrameTable(Bytes eh_frame, u64 address)
      : section_(eh_frame),
        section_address_(address),
        is_eh_frame_(true),
        swapped_(false),
        address_size_(8) {}

  // Nothing if no entry covers the address, or the entry is damaged.
  std::optional<FrameRule> rule_at(u64 address) const;
  // The start and end of the code that this entry covers.
  std::optional<std::pair<u64, u64>> function_at(u64 address) const;

  // Where an exception that is thrown at `address` lands in its function; 0 if it does not. `file`
  // is
  // the table's own.
  u64 landing_pad(const symbols::ElfFile& file, u64 address) const;

 private:
  struct Common;
  struct Entry;

  ByteReader entry_at(u64 offset, std::optional<u64>& common_offset) const;
  Common read_common(u64 offset) const;
  Entry read_entry(u64 offset) const;
  std::optional<Entry> find_entry(u64 address) const;
  u64 read_pointer(ByteReader& in, u8 encoding) const;
  std::optional<u64> search_header(u64 address) const;
  RangeMap index_entries() const;

  Bytes section_;
  u64 section_address_ = 0;
  bool is_eh_frame_;
  bool swapped_;
  u8 address_size_;
  Bytes sorted_entries_;  // from .eh_frame_hdr, which spares reading the whole section
  u64 header_address_ = 0;
  Lazy<RangeMap> index_;
};

// The instructions that describe one function's frame, as it changes along the code.
struct FrameProgram {
  ByteReader common;  // shared by many functions; sets the initial rules
  ByteReader own;
  u64 code_factor;
  i64 data_factor;
};

// Completes `rule` for the instruction at `distance` from the function's start. Throws Error.
FrameRule run_frame_program(const FrameProgram& program, FrameRule rule, u64 distance);

}  // namespace bt::unwind
