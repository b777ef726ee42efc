#pragma once

#include "base/types.h"

namespace bt::stream {

// Why a call chain has no further frame.
enum class ChainEnd : u8 {
  kWhole,       // as far as anyone can tell
  kCopyRanOut,  // the stack went on beyond what was copied
  kNoRule,      // no file says how to unwind the last frame
  kTooDeep,     // it has as many frames as the kernel, or Backtrail, keeps
  kNeverCame,   // the kernel deferred its user frames, and the recording lacks them
};

}  // namespace bt::stream
