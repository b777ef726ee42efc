#pragma once

#include "base/parallel.h"
#include "profile/collect/collect.h"

namespace bt::profile {

// For a recording made with --twice. `samples` are the first run's, and gain what the second run's
// trace knows of the same code: its branches, their predictions, the cycles of each execution, and
// for each sample a history that leads to its instruction and agrees with its call chain.
void add_second_run(stream::Recording& recording, const CollectOptions& options,
                    BackgroundTasks& background, Progress& progress, Samples& samples);

}  // namespace bt::profile
