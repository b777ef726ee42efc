#pragma once

#include <array>
#include <utility>

#include "base/types.h"

namespace bt::record {

// A rough guess at what a path costs the CPU beyond its instructions, in instructions.
//
// Paths start where time is spent, so slow code starts more of them. If all last equally long by
// the clock, slow code's are shorter to match, and each branch is seen as often as it runs. The
// guess only sets a path's length: whatever it is, the path is true.
class TimeModel {
 public:
  // For the first touch of a piece of memory, which stands for the misses in the caches.
  static constexpr u64 kNewMemory = 60;
  // For one that is no move, addition or logic: it may be a division, or floating point.
  static constexpr u64 kUncommonInstruction = 2;

  // For a branch that has a choice. It costs more if it went elsewhere when last reached this way.
  u64 branch(u64 from, u64 to) {
    const u64 key = (from ^ history_ << 20) * kGoldenRatio;
    const auto outcome = static_cast<u8>(to * kGoldenRatio >> 56);
    history_ = (history_ << 2 ^ outcome) & kHistoryMask;
    const u8 last = std::exchange(outcomes_[key >> (64 - kIndexBits)], outcome);
    return last == outcome || last == 0 ? 0 : kMisprediction;
  }

 private:
  static constexpr u64 kMisprediction = 100;
  static constexpr u64 kGoldenRatio = 0x9e3779b97f4a7c15;
  static constexpr int kIndexBits = 14;
  static constexpr u64 kHistoryMask = 0xffff;

  u64 history_ = 0;
  std::array<u8, 1 << kIndexBits> outcomes_{};
};

}  // namespace bt::record
