#pragma once

#include "formats/perfdata/two_runs.h"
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
// The same, into the recording of a first run. Returns whether the command tried to read its
// standard input, and found it not open for that.
bool record_second_run(const RecordOptions& options, Target& target, perfdata::TwoRuns facts);
// The same, for the count of each instruction on each call path.
void record_instruction_counts(const RecordOptions& options, Target& target);

// In user mode.
struct Counts {
  u64 instructions = 0;
  u64 branches = 0;
  u64 conditional = 0;
  u64 indirect = 0;  // jumps and calls
  u64 taken = 0;
  u64 misses = 0;              // by the model
  u64 on_shortened_paths = 0;  // instructions

  Counts& operator+=(const Counts& other) {
    instructions += other.instructions;
    branches += other.branches;
    conditional += other.conditional;
    indirect += other.indirect;
    taken += other.taken;
    misses += other.misses;
    on_shortened_paths += other.on_shortened_paths;
    return *this;
  }
};

// The same, for totals only.
Counts count_in_software(Target& target, bool with_misses);

// The cycles that the calling thread gets in a second, by a trial of a millisecond or two.
double measure_hertz();
// What a misprediction costs.
u64 measure_misprediction_cycles();

}  // namespace bt::record
