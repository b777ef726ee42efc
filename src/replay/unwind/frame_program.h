#pragma once

#include "replay/unwind/frame_table.h"

namespace bt::unwind {

// The instructions that describe one function's frame, as it changes along the code.
struct FrameProgram {
  ByteReader common;  // shared by many functions; sets the initial rules
  ByteReader own;
  u64 code_factor;
  i64 data_factor;
};

// Completes `rule` for the instruction at `distance` from the function's start. Throws Error.
FrameRule run_frame_program(const FrameProgram& program, FrameRule rule, u64 distance);

}  // namespace bt::unwind
