#pragma once

#include "record/x86/exact_trace/step.h"

namespace bt::record::exact_trace {

// The translation of straight code, through conditional branches that are not taken.
struct Fragment {
  static constexpr u32 kNone = ~u32{0};

  u64 address = 0;
  u64 code_time = 0;     // from when the recording holds this code
  u32 size = 0;          // of the program's code
  u32 first_length = 0;  // of its instructions, among those of the cache
  // Offsets in the region:
  u32 compare = 0;  // for indirect branches: checks the target, and else tries the next fragment
  u32 entry = 0;    // for direct branches; rcx is spilled
  u32 body = 0;     // for the recorder; all registers are the program's
  u32 next_in_table = kNone;
  bool in_table = false;
  bool alive = true;
};

// A way out of a fragment, which the log names when it is taken.
struct Exit {
  enum class Purpose : u8 {
    kBranch,
    kEnterFunction,  // no way out: notes the stack pointer in a function given to --from
    kCodeChanged,
  };

  Step step;
  u64 code_time = 0;
  u32 link = 0;  // offset of the displacement that leads to the target's fragment
  i32 stack_change = 0;
  Purpose purpose = Purpose::kBranch;
};

// What the program's state is while a thread is between this offset and the next point's.
struct Point {
  enum class Phase : u8 {
    kBefore,      // the instruction at `value` from the fragment's address has not run
    kCopied,      // the same, in code that was copied byte for byte
    kAfterBreak,  // as kBefore, and a breakpoint instruction has just entered the kernel
    kTaking,      // exit `value` has had its effect, but is not in the log; a target is in rax
    kTaken,       // the thread is where the log's last record leads
  };

  u32 offset = 0;
  u32 value = 0;
  u16 spilled = 0;  // a bit for each register whose value is in the state page
  u8 not_taken = 0;
  Phase phase = Phase::kTaken;
};

}  // namespace bt::record::exact_trace
