#pragma once

#include "record/session/events/event.h"
#include "record/session/target/target.h"

namespace bt::record {

inline constexpr unsigned kDeepestBranchStack = 1024;

// Records branch stacks without hardware: a timer stops each thread, and a look-ahead finds the
// branches that it is about to take. `events` are those that the user asked for.
void record_branch_stacks(std::span<const Event> events, const RecordOptions& options,
                          Target& target);

}  // namespace bt::record
