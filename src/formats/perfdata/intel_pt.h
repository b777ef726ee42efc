#pragma once

#include "base/types.h"

// How a recording describes its Intel PT data.
namespace bt::perfdata::intel_pt {

inline constexpr u32 kAuxtraceType = 1;

// Positions among the words of AUXTRACE_INFO. Older recordings lack the later ones.
enum Setting : size_t {
  kPmu,
  kTimeShift,
  kTimeMultiplier,
  kTimeZero,
  kHasTimeZero,
  kTscConfigBit,
  kNoReturnCompressionConfigBit,
  kHasSwitchEvents,
  kSnapshotMode,
  kPerCpu,
  kMtcConfigBit,
  kMtcFrequencyConfigBits,
  kTscToCrystalNumerator,
  kTscToCrystalDenominator,
  kCycConfigBit,
  kNominalRatio,
};

// Bits of the event's `config`.
inline constexpr u64 kTscBit = 1 << 10;
inline constexpr u64 kNoReturnCompressionBit = 1 << 11;

// The event of a trace that Backtrail's translator made.
inline constexpr const char* kSoftwareEventName = "branch-trace-in-software:u";

}  // namespace bt::perfdata::intel_pt
