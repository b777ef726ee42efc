#pragma once

#include "base/types.h"

// The one region that the recorder shares with each traced address space:
//
//   translated code | lookup table | a log and a state page for each thread
//
// No code of Backtrail's runs in the program, only what the translator generates. That code never
// changes the flags or touches the program's stack, and finds its thread through the GS base, which
// points at the state page. The log ends where the state page begins.
namespace bt::record::translate {

inline constexpr u64 kPageSize = 4096;

inline constexpr u32 kCodeSize = 512 << 20;
// For each value of an address's low 16 bits, the offset of the first fragment to compare with.
inline constexpr u32 kTableOffset = kCodeSize;
inline constexpr u32 kTableEntries = 1 << 16;
inline constexpr u32 kThreadsOffset = kTableOffset + kTableEntries * 4;
inline constexpr u32 kLogSize = 252 << 10;
inline constexpr u32 kThreadSize = kLogSize + kPageSize;
inline constexpr u32 kMostThreads = 2048;
inline constexpr u64 kRegionSize = kThreadsOffset + u64{kMostThreads} * kThreadSize;

// Numbered as instructions encode them.
enum Register : u8 { kRax = 0, kRcx = 1, kRsp = 4, kR11 = 11, kRegisterCount = 16 };

// A record of the log is a 32-bit index of an Exit. An indirect branch adds its target, and then
// the stack pointer if only calls of one function are recorded.
struct ThreadState {
  u8 log_overrun[32];  // the last record may end here
  u64 spilled[kRegisterCount];
  i64 cursor;  // where the next record goes; the log is full once this is not negative
  u64 target;  // of the indirect branch that is being looked up
};

}  // namespace bt::record::translate
