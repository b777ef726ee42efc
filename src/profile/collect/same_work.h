#pragma once

#include <string>

#include "replay/stream/recording.h"

namespace bt::profile {

// What two runs of a program show when they are laid over each other. All is of user code.
struct Overlay {
  u64 samples = 0;
  u64 stray_samples = 0;  // at instructions that the second run never came to
  double cycles_per_sample = 0;
  u64 instructions = 0;
  u64 taken_branches = 0;
  bool watches_clock = false;
};

// Why the one's time must not be divided by the other's counts; empty if nothing speaks against it.
// It completes "Cycles are withheld, as ...".
std::string why_not_same_work(const stream::RecordingTotals& totals, const Overlay& overlay);

}  // namespace bt::profile
