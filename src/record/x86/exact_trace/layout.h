#pragma once

#include <sys/syscall.h>

#include "base/types.h"

// The one region that the recorder shares with each traced address space:
//
//   translated code | lookup table | targets of exits | a slot for each thread: its log, then its
//   state page
//
// No code of Backtrail's runs in the program, only what the translator generates. That code never
// changes the flags or touches the program's stack, and finds its thread through the GS base, which
// points at the state page. Its own accesses are aligned, as the program may have asked to fault on
// others.
namespace bt::record::exact_trace {

// The system call through which translated code asks the recorder for help.
inline constexpr u8 kTrapCall = SYS_getpid;

inline constexpr u32 kCodeSize = 512 << 20;
// For each value of an address's low 16 bits, the offset of the first fragment to compare with.
inline constexpr u32 kTableOffset = kCodeSize;
inline constexpr u32 kTableEntries = 1 << 16;
// For each exit, the address that it leads to; 0 if it is indirect. An exit's code takes more
// bytes.
inline constexpr u32 kExitTargetsOffset = kTableOffset + kTableEntries * 4;
inline constexpr u32 kMostExits = kCodeSize / 40;
inline constexpr u32 kSlotsOffset =
    kExitTargetsOffset + (kMostExits * 8 / kPageSize + 1) * kPageSize;

// Parallel arrays, of which a record fills only what it needs.
struct Log {
  static constexpr u32 kRecords = 48 << 10;

  u64 stack_pointers[kRecords];  // after calls and indirect branches, if they are needed
  u64 targets[kRecords];         // of indirect branches
  u32 exits[kRecords];           // indices of an Exit
};

inline constexpr const char* kDamagedLog = "the program has overwritten the translator's memory";

inline constexpr u32 kSlotSize = sizeof(Log) + kPageSize;
inline constexpr u32 kMostThreads = 1500;
inline constexpr u32 kSlots = kMostThreads + 1;  // one holds the log that is being encoded
inline constexpr u64 kRegionSize = kSlotsOffset + u64{kSlots} * kSlotSize;

// Numbered as instructions encode them.
enum Register : u8 { kRax = 0, kRcx = 1, kRdx = 2, kRsp = 4, kR11 = 11, kRegisterCount = 16 };

struct ThreadState {
  u64 spilled[kRegisterCount];
  i64 cursor;  // the next record's index less Log::kRecords, so 0 when the log is full
  u64 target;  // of the indirect branch that is being looked up
  u64 escape;  // where the thread goes on, untranslated, if no recorder answers its trap
  // The time stamp counter, if calls are timed.
  u64 resumed_at;
  u64 stopped_at;
};

}  // namespace bt::record::exact_trace
