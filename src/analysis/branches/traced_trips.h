#pragma once

#include "analysis/branches/machine_loop.h"
#include "base/progress.h"
#include "profile/sample_filter.h"
#include "replay/stream/recording.h"

namespace bt::analysis {

// Adds to `distributions[i]` each time that the trace enters `loops[i]` and leaves it by a branch.
// The loops may be of another reading of the recording; this one is opened for the view kPath.
void count_traced_trips(stream::Recording& recording, const profile::SampleFilter& filter,
                        std::span<const MachineLoop* const> loops,
                        std::span<TripDistribution> distributions, Progress& progress);

}  // namespace bt::analysis
