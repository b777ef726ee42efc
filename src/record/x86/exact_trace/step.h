#pragma once

#include "base/types.h"

namespace bt::record::exact_trace {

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
  // The next instruction enters the kernel, at `time`.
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
  u32 fragment = 0;  // that it leaves
  StepKind kind = StepKind::kFallThrough;
  u8 length = 0;        // of the instruction at `from`
  u8 not_taken = 0;     // conditional branches that fell through since the step before
  u8 instructions = 0;  // that ran of the fragment, its own included
};

// A branch or fall-through in the form that is quickest to encode and to count. Flags are 0 or 1.
struct PackedStep {
  explicit PackedStep(const Step& step)
      : return_address(step.from + step.length),
        outcomes(step.not_taken + (step.kind == StepKind::kConditional)),
        taken(step.kind == StepKind::kConditional),
        // Decoders take a call of the next instruction for a way to read its address.
        pushes(step.kind == StepKind::kIndirectCall ||
               (step.kind == StepKind::kCall && step.to != return_address)),
        returns(step.kind == StepKind::kReturn),
        indirect(is_indirect(step.kind)),
        branches(is_taken_branch(step.kind)),
        instructions(step.instructions) {}

  bool has_packet() const { return outcomes || indirect; }

  u64 return_address;
  u8 outcomes;  // of conditional branches
  u8 taken;     // the last of them
  u8 pushes;
  u8 returns;
  u8 indirect;
  u8 branches;
  u8 instructions;
  u8 unused = 0;
};

}  // namespace bt::record::exact_trace
