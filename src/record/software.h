#pragma once

#include "record/session/events/event.h"
#include "record/session/target/target.h"

// Branches without branch hardware. This is all that the rest knows of x86/; on another processor
// the build takes other_processors.cpp in its place.
namespace bt::record {

inline constexpr unsigned kDeepestBranchStack = 1024;

// Branch stacks, from stopping each thread now and then to find the branches that it is about to
// take. `events` are those that the user asked for.
void record_branch_stacks(std::span<const Event> events, const RecordOptions& options,
                          Target& target);

// Runs the target's command under the translator, and records every branch that it takes in user
// mode. Throws if the trace has to end early; the command then runs on, untraced.
void record_trace(const RecordOptions& options, Target& target);

}  // namespace bt::record
