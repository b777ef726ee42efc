#pragma once

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "binary/isa/instruction.h"

namespace bt::trace {

// A taken branch, or a place where the trace of a thread begins or ends.
struct Branch {
  enum class Cause : u8 {
    kInstruction,
    kAsynchronous,  // an interrupt, fault or signal, before the instruction at `from`
    kBegin,         // `from` is 0
  };

  u64 from = 0;
  u64 to = 0;  // 0 if it is not traced, as for a system call
  // Since the branch before: the instructions, with this one, and up to 255 of the conditional
  // branches that were not taken.
  u32 instructions : 24 = 0;
  u32 passed : 8 = 0;
  u8 length = 0;  // of the instruction
  isa::Transfer transfer = isa::Transfer::kNone;
  Cause cause = Cause::kInstruction;
  bool ends = false;  // the trace stops here, for now

  bool is_call() const {
    return transfer == isa::Transfer::kCall || transfer == isa::Transfer::kIndirectCall;
  }
  bool is_return() const { return transfer == isa::Transfer::kReturn; }
  // Where its instructions start, if the branch before led to `target`. With BTS, the code in
  // between may be unknown.
  u64 start_after(u64 target) const { return instructions == 1 && length ? from : target; }
};

inline u8 at_most_255(u32 count) { return std::min<u32>(count, UINT8_MAX); }

// A list of branches to which some of another's are added without a loop, whose end the host would
// mispredict.
class Branches {
 public:
  void clear() { size_ = 0; }
  size_t size() const { return size_; }
  std::span<const Branch> all() const { return {room_.data(), size_}; }

  // An assignment would put it together on the stack first, and wait for that.
  [[gnu::always_inline]] void add(const Branch& branch) {
    Branch& added = *extend(1);
    added.from = branch.from;
    added.to = branch.to;
    added.instructions = branch.instructions;
    added.passed = branch.passed;
    added.length = branch.length;
    added.transfer = branch.transfer;
    added.cause = branch.cause;
    added.ends = branch.ends;
  }
  [[gnu::always_inline]] void add(const Branches& other, size_t first, size_t count) {
    const Branch* from = other.room_.data() + first;
    Branch* to = extend(count);
    std::memcpy(to, from, kSpare * sizeof(Branch));
    if (count > kSpare) [[unlikely]]
      std::copy_n(from, count, to);
  }

 private:
  static constexpr size_t kSpare = 6;

  [[gnu::always_inline]] Branch* extend(size_t count) {
    size_ += count;
    if (size_ + kSpare > room_.size()) [[unlikely]]
      room_.resize(2 * size_ + kSpare);
    return room_.data() + size_ - count;
  }

  std::vector<Branch> room_{kSpare};
  size_t size_ = 0;
};

// A branch with the straight code that led to it, and how often both ran.
struct Repeat {
  Branch branch;
  u64 start = 0;
  u64 times = 0;
};

// Who ran, and when. Ids are -1 where they are unknown.
struct Context {
  i32 pid = -1;
  i32 tid = -1;
  i32 cpu = -1;
  u64 time = 0;
  isa::Mode mode = isa::Mode::kX86_64;
};

// Why a part of the path is missing.
struct Gap {
  // The numbers that perf prints.
  enum class Code : u8 {
    kBadPacket = 3,
    kNoCode = 5,
    kMismatch = 6,
    kOverflow = 7,
    kLost = 8,
    kEndlessLoop = 10
  };

  Code code = Code::kBadPacket;
  u64 address = 0;

  std::string_view message() const;
};

// Branches that one thread took in a row, with one view of its code.
struct Stretch {
  Context context;
  u64 start = 0;  // where the code before the first branch starts; 0 if unknown
  std::span<const Branch> branches;
  u32 instructions_after = 0;  // that ran after the last branch
  std::optional<Gap> gap;      // after those
  u64 end_time = 0;            // when its last branch entered the kernel; 0 if unknown
  // More of its branches, in no order. Only a trace that was told to fold has them.
  std::span<const Repeat> repeats;

  u64 branch_count() const {
    u64 count = branches.size();
    for (const Repeat& repeat : repeats) count += repeat.times;
    return count;
  }
};

// What was decoded between two synchronization points.
class Path {
 public:
  // With `folds`, a decoder may count branches as repeats.
  void clear(bool folds) {
    folds_ = folds;
    branches_.clear();
    repeats_.clear();
    marks_.clear();
  }
  bool folds() const { return folds_; }

  void begin_stretch(const Context& context, u64 start) {
    if (!marks_.empty() && marks_.back().first == branches_.size() &&
        marks_.back().first_repeat == repeats_.size() && !marks_.back().gap)
      marks_.pop_back();
    marks_.push_back({context, start, branches_.size(), repeats_.size()});
  }
  [[gnu::always_inline]] void add(const Branch& branch) { branches_.add(branch); }
  [[gnu::always_inline]] void add(const Branches& known, size_t first, size_t count) {
    branches_.add(known, first, count);
  }
  void add_repeat(const Repeat& repeat) { repeats_.push_back(repeat); }
  // These two end a stretch.
  void add_instructions(u32 count) { marks_.back().instructions_after = count; }
  void add_gap(const Gap& gap) { marks_.back().gap = gap; }
  void set_end_time(u64 time) { marks_.back().end_time = time; }

  size_t stretches() const { return marks_.size(); }
  Stretch stretch(size_t index) const {
    const Mark& mark = marks_[index];
    const bool is_last = index + 1 == marks_.size();
    const size_t end = is_last ? branches_.size() : marks_[index + 1].first;
    const size_t repeats_end = is_last ? repeats_.size() : marks_[index + 1].first_repeat;
    return {mark.context,
            mark.start,
            branches_.all().first(end).subspan(mark.first),
            mark.instructions_after,
            mark.gap,
            mark.end_time,
            std::span(repeats_).first(repeats_end).subspan(mark.first_repeat)};
  }

 private:
  struct Mark {
    Context context;
    u64 start;
    size_t first;
    size_t first_repeat;
    u32 instructions_after = 0;
    std::optional<Gap> gap;
    u64 end_time = 0;
  };

  bool folds_ = false;
  Branches branches_;
  std::vector<Repeat> repeats_;
  std::vector<Mark> marks_;
};

}  // namespace bt::trace
