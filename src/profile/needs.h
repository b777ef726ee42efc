#pragma once

#include "base/types.h"

namespace bt::profile {

// What a view needs a profile to keep apart or to look up. The less, the smaller and quicker.
using Needs = u32;

namespace need {

inline constexpr Needs kComm = 1 << 0;
inline constexpr Needs kPid = 1 << 1;
inline constexpr Needs kTid = 1 << 2;
inline constexpr Needs kCpu = 1 << 3;
inline constexpr Needs kTime = 1 << 4;
inline constexpr Needs kHosts = 1 << 5;
inline constexpr Needs kInputs = 1 << 6;
inline constexpr Needs kRunTimeAddresses = 1 << 7;

inline constexpr Needs kChains = 1 << 8;
inline constexpr Needs kGarbage = 1 << 9;  // each word of a chain that is no return address
inline constexpr Needs kHistories = 1 << 10;
inline constexpr Needs kTransfers = 1 << 11;
inline constexpr Needs kCycles = 1 << 12;  // of transfers
inline constexpr Needs kRanges = 1 << 13;  // each transfer's previous edge, and its batch
inline constexpr Needs kBranchSites = kTransfers | kCycles | kRanges;

inline constexpr Needs kInlines = 1 << 14;  // unless the user wants none
inline constexpr Needs kLines = 1 << 15;
inline constexpr Needs kSource = kInlines | kLines;

// Of a trace. These cost a run of the model, or a reading of the second of two runs.
inline constexpr Needs kMisses = 1 << 20;
inline constexpr Needs kPasses = 1 << 21;
inline constexpr Needs kEfforts = 1 << 22;

}  // namespace need
}  // namespace bt::profile
