#pragma once

#include <optional>

#include "formats/perfdata/attr.h"

namespace bt::unwind {

// Why a stack has no further frame. Recordings hold these numbers.
enum class StackEnd : u8 {
  kWhole,          // as far as anyone can tell
  kCopyRanOut,     // the stack went on beyond what was copied
  kNoRule,         // nothing says how to unwind the last frame
  kTooDeep,        // it has as many frames as the kernel, or Backtrail, keeps
  kNeverCame,      // the kernel deferred its user frames, and the recording lacks them
  kUntouchedPage,  // the copy stopped early, at a page that was not in memory
  kOtherStack,     // a signal handler had a stack of its own, and only that was copied
  kNoRegister,     // the last frame is found by a register that the sample lacks
  kUnseen,         // the sample is a wait that ended before its stack could be read
  kSwitched,       // the translator saw the thread change to a stack that no call had led to
};

// Chains that the recorder has unwound are plain call chains, with three additions that any reader
// copes with. The event keeps the size of a stack copy, though its samples have none. A frame that
// is no return address follows a context marker, as the first one does. And a chain that is not
// whole ends in a mark, which lies in no mapping, so that perf shows [unknown] there.
inline bool has_unwound_chains(const perfdata::Attr& attr) {
  return attr.is_exact_count() ||
         (attr.samples(perfdata::field::kCallchain) && attr.sample_stack_user != 0 &&
          !attr.samples(perfdata::field::kStackUser));
}

// A record has at most 64 KiB, and needs some for its other fields.
inline constexpr u32 kLargestUnwoundCopy = 60 << 10;

inline constexpr u64 kFirstMark = 0xffffffffffffee00;

// In the chain of an exact count, in place of its inner calls.
inline constexpr u64 kCallsLeftOut = kFirstMark - 1;

inline constexpr u64 mark_of(StackEnd end) { return kFirstMark + static_cast<u64>(end); }

inline std::optional<StackEnd> end_marked_by(u64 address) {
  if (address - kFirstMark > static_cast<u64>(StackEnd::kSwitched)) return std::nullopt;
  return static_cast<StackEnd>(address - kFirstMark);
}

}  // namespace bt::unwind
