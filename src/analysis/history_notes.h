#pragma once

#include "analysis/call_tree.h"

namespace bt::analysis {

// The tallies for the labels from `begin` to `end` of branch histories that agree that far. Both
// ends of a branch get its tally; the figures of a loop go to the end that is shown first.
std::vector<profile::BranchTally> sum_history_notes(std::span<const Path> paths, size_t begin,
                                                    size_t end, std::span<const Label> labels);

}  // namespace bt::analysis
