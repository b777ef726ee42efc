#pragma once

#include "base/types.h"

namespace bt::record::translate {

enum class StepKind : u8 {
  // Taken branches.
  kConditional,
  kJump,
  kCall,
  kIndirectJump,
  kIndirectCall,
  kReturn,
  // Only `not_taken` counts.
  kFallThrough,
  // The thread runs at `to`, from `time` on.
  kStart,
  // The instruction at `from` enters the kernel.
  kEnterKernel,
  // The thread is stopped before the instruction at `from`.
  kInterrupt,
  // The indirect branch or return at `from` leaves what is recorded.
  kLeave,
  // The thread is at `to`, and sees the code as it is at `time`.
  kSync,
};

inline bool is_taken_branch(StepKind kind) { return kind <= StepKind::kReturn; }
inline bool is_indirect(StepKind kind) {
  return kind >= StepKind::kIndirectJump && kind <= StepKind::kReturn;
}

// One thing that a thread did, at the program's own addresses.
struct Step {
  union {
    u64 from = 0;
    u64 time;
  };
  u64 to = 0;
  StepKind kind = StepKind::kFallThrough;
  u8 length = 0;     // of the instruction at `from`
  u8 not_taken = 0;  // conditional branches that fell through since the step before
};

}  // namespace bt::record::translate
