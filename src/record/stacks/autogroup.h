#pragma once

#include <optional>
#include <string_view>

// sched(7), "The autogroup feature": the scheduler may treat each session as one group.
namespace bt::record {

// Whether a session that this process starts would be such a group. False where it is not known.
bool is_each_session_a_group();

// A cgroup with the CPU controller overrides the feature. `cgroups` is the text of
// /proc/PID/cgroup, and `controllers` that of cgroup.subtree_control in the root of version 2.
bool is_in_root_cpu_cgroup(std::string_view cgroups, std::optional<std::string_view> controllers);

}  // namespace bt::record
