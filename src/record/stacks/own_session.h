#pragma once

#include <functional>

#include "record/target/target.h"

// Recording in a child process that is a scheduling group of its own. There it can have the policy
// SCHED_IDLE, which CpuSharing needs, for good and without privilege, since a policy only ranks a
// thread within its group. The recorder stays the command's parent, and keeps the terminal.
namespace bt::record {

// It calls `start` once it is ready for the command to run, and ends when its signals ask for that.
using RecordingJob = std::function<void(const std::function<void()>& start)>;

bool would_own_session_help();
// Returns when the job has, and throws what it threw. The caller must be the only thread.
void record_in_own_session(Target& target, const RecordingJob& job);

}  // namespace bt::record
