#pragma once

#include <bit>
#include <optional>

#include "formats/perfdata/record.h"

namespace bt::perfdata {

// The flag word of a branch stack entry, laid out as on a little-endian machine.
struct BranchFlags {
  u64 bits = 0;

  bool mispredicted() const { return bits & 1; }
  bool predicted() const { return bits & 2; }
  bool in_transaction() const { return bits & 4; }
  bool aborted() const { return bits & 8; }
  // Since the previous branch; 0 when not recorded.
  u16 cycles() const { return bits >> 4; }
  unsigned type() const { return bits >> 20 & 15; }
  unsigned speculation() const { return bits >> 24 & 3; }
  // AMD also lists branches that were only run ahead to, and then discarded.
  bool on_wrong_path() const { return speculation() == 1; }
  unsigned extended_type() const { return bits >> 26 & 15; }
  // Only of an event from a trace, in bits that the kernel reserves: the conditional branches that
  // were not taken since the branch before, and how many of them were mispredicted.
  u8 passed() const { return bits >> 48; }
  u8 passed_mispredicted() const { return bits >> 56; }

  // Empty when not recorded.
  std::string_view type_name() const;
  std::string_view speculation_name() const;

  static BranchFlags of_type(u64 type) { return {(type & 15) << 20}; }
  static BranchFlags of_cycles(u16 cycles) { return {u64{cycles} << 4}; }
  static BranchFlags of_prediction(bool missed, u64 passed = 0, u64 passed_missed = 0) {
    return {(missed ? 1U : 2U) | passed << 48 | passed_missed << 56};
  }
  static BranchFlags from_other_order(u64 word);
};

struct Branch {
  u64 from = 0;
  u64 to = 0;
  BranchFlags flags;
};

// Newest first.
class BranchStack {
 public:
  static constexpr u64 kNoIndex = ~u64{0};

  BranchStack() = default;
  explicit BranchStack(Words words, u64 index = kNoIndex) : words_(words), index_(index) {}

  size_t size() const { return words_.size() / 3; }
  bool empty() const { return words_.empty(); }
  // Where the newest entry sat in the hardware's ring.
  u64 hardware_index() const { return index_; }
  Branch operator[](size_t i) const {
    const u64 flags = words_[3 * i + 2];
    return {words_[3 * i], words_[3 * i + 1],
            words_.swapped() ? BranchFlags::from_other_order(flags) : BranchFlags{flags}};
  }

 private:
  Words words_;
  u64 index_ = kNoIndex;
};

struct Registers {
  static constexpr u64 kAbi64 = 2;

  u64 abi = 0;
  u64 mask = 0;
  Words values;

  // `number` is the kernel's, from asm/perf_regs.h.
  std::optional<u64> get(unsigned number) const {
    if (!(mask >> number & 1)) return std::nullopt;
    return values[std::popcount(mask & ((u64{1} << number) - 1))];
  }
};

// The counters read with a sample: one for each member of the event's group.
struct CounterValues {
  Words words;
  size_t stride = 1;
  size_t id_position = 0;  // 0 when the values have no ids

  size_t size() const { return id_position ? words.size() / stride : 0; }
  u64 value(size_t i) const { return words[i * stride]; }
  u64 id(size_t i) const { return words[i * stride + id_position]; }
};

// Who and when. Every kernel record has this if its event asks for it.
struct SampleIdentity {
  static constexpr i32 kUnknown = -1;

  i32 pid = kUnknown;
  i32 tid = kUnknown;
  i32 cpu = kUnknown;
  u64 time = 0;
  u64 id = 0;

  // For any record but a sample.
  static SampleIdentity parse(const Record& record);
};

struct Sample : SampleIdentity {
  u16 misc = 0;
  u64 ip = 0;
  u64 addr = 0;
  u64 period = 0;
  u64 weight = 0;
  u16 instruction_latency = 0;
  u16 retire_latency = 0;
  u64 data_source = 0;
  u64 physical_address = 0;
  u64 data_page_size = 0;
  u64 code_page_size = 0;
  CounterValues counters;
  Words call_chain;
  Bytes raw;
  BranchStack branches;
  Registers user_registers;
  Registers interrupt_registers;
  Bytes user_stack;
  bool user_stack_filled = false;  // the copy took all the room it had, so the stack may go on
  u32 unread_bytes = 0;            // of later fields, which nothing here uses

  CpuMode cpu_mode() const { return static_cast<CpuMode>(misc & misc::kCpuModeMask); }

  // Throws Error if the record is shorter than its fields.
  static Sample parse(const Record& record);
};

}  // namespace bt::perfdata
