#pragma once

#include <functional>

#include "replay/unwind/frame_table.h"

// What machine code itself says about frames, for where there is no call frame information.
namespace bt::unwind {

// The code from an address on; empty if there is none. Valid until the next call.
using CodeReader = std::function<Bytes(u64 address)>;

// Whether `code` starts with the request for rt_sigreturn that signal handlers return to.
bool is_signal_return(u16 machine, Bytes code);
// Whether `code` starts with what the first function of a fiber returns to.
bool is_fiber_return(u16 machine, Bytes code);

inline constexpr size_t kLongestCall = 7;  // without prefixes
// `before` is the kLongestCall bytes before an address. True for a machine that is not known.
bool follows_call(u16 machine, Bytes before);

struct DerivedRule {
  FrameRule rule;
  // The code makes a call with nothing pushed. It would also seem so if that call never returned,
  // and another function came next. Only if the frame's address is aligned is it not that.
  bool needs_aligned_frame = false;
};

// The rule of the x86-64 instruction at `address`, from following the code to its return while
// keeping track of the stack pointer. Nothing unless that takes at most `most_steps` instructions,
// all of whose effects on the stack pointer are known.
std::optional<DerivedRule> derive_rule(const CodeReader& code, u64 address, bool is_return_address,
                                       size_t most_steps);

// The distance from the stack pointer to the frame's address, when the x86-64 function between
// `start` and `end` has come to `address`. Nothing if it can differ from one time to the next.
std::optional<i64> fixed_frame_size(const CodeReader& code, u64 start, u64 end, u64 address);

}  // namespace bt::unwind
