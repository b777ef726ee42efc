#pragma once

#include "record/x86/lookahead/look_ahead.h"
#include "record/x86/ptrace/tracee.h"

namespace bt::record {

enum class Verdict : u8 { kConfirmed, kRefuted, kInterrupted };

// Single-steps the real thread along a predicted path. It must take the same branches, and arrive
// with the same registers. This uses nothing of the look-ahead, so it can serve as its oracle.
// `step` runs one instruction, and is false if something else has happened to the thread.
Verdict check_by_stepping(const Tracee& thread, const Path& path,
                          const std::function<bool()>& step);

}  // namespace bt::record
