#pragma once

#include "record/lookahead/look_ahead.h"
#include "record/stacks/tracer.h"

namespace bt::record {

enum class Verdict : u8 { kConfirmed, kRefuted, kInterrupted };

// Single-steps the real thread along a predicted path. It must take the same branches, and arrive
// with the same registers. This uses nothing of the look-ahead, so it can serve as its oracle.
Verdict check_by_stepping(const SampledThread& thread, const Path& path, BranchSelection selection);

}  // namespace bt::record
