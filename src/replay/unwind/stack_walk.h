#pragma once

#include <vector>

#include "formats/perfdata/sample.h"
#include "replay/unwind/site.h"
#include "replay/unwind/stack_end.h"

namespace bt::unwind {

struct UnwoundFrame {
  u64 address;
  // False for the sampled instruction, for one that a signal interrupted, and for the code that a
  // signal handler or a fiber returns to.
  bool is_return_address;
  u64 stack_pointer = 0;  // 0 beyond the copy
};

// Turns a sample's registers and stack copy into frames, innermost first. They are empty if it has
// no user registers. `machine` is an ELF machine, or 0 to tell it from the registers.
//
// Each step is by call frame information, else by a rule derived from the code, else by the frame
// pointer. Where the copy ends, the kernel's own walk along frame pointers, if the sample has one,
// takes over for as long as the frames are known to keep them. The stack is never searched for
// words that look like return addresses.
StackEnd walk_stack(const perfdata::Sample& sample, u16 machine, CodeMap& code, size_t most_frames,
                    std::vector<UnwoundFrame>& frames);

// The user's part of the kernel's call chain.
Words user_part(const Words& chain);

inline constexpr u64 kArmAddressMask = (u64{1} << 48) - 1;  // above it lies a pointer's signature

}  // namespace bt::unwind
