#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "record/session/events/sampling.h"
#include "record/session/output/output_file.h"

namespace bt::record {

enum class BranchSource : u8 { kAutomatic, kHardware, kSoftware };

// What to observe. With a process, thread or CPU named, the command only sets the duration.
struct TargetOptions {
  std::vector<std::string> command;
  std::vector<pid_t> processes;
  std::vector<pid_t> threads;
  std::vector<int> cpus;
  bool all_cpus = false;
  bool inherit = true;
  bool is_of_user = false;  // the processes are all those of one

  bool attaches() const { return !processes.empty() || !threads.empty(); }
  bool is_cpu_wide() const { return !attaches() && (all_cpus || !cpus.empty()); }
  bool observes_command() const { return !attaches() && !is_cpu_wide(); }
  bool observes_whole_processes() const { return !is_cpu_wide() && threads.empty(); }
  bool follows_children() const { return inherit && threads.empty(); }
};

struct RecordOptions {
  std::vector<std::string> events;        // each as given to -e
  std::map<size_t, std::string> filters;  // by the position in `events`
  std::vector<std::string> cgroups;       // one for each event in turn, or one for all
  SamplingOptions sampling;
  TargetOptions target;
  OutputOptions output;
  std::optional<size_t> ring_pages;
  BranchSource branch_source = BranchSource::kAutomatic;
  std::optional<unsigned> branch_depth;
  u64 trace_last = 0;
  std::string trace_from;
  std::string trigger;
  u64 slower_than = 0;  // nanoseconds
  bool check_branches = false;
  bool twice = false;
  bool exact = false;
  bool verbose = false;

  bool overwrites = false;  // only the latest records are kept
  std::string control;
  bool starts_disabled = false;
  std::vector<std::chrono::milliseconds> toggles;  // when events go on, off, on and so forth

  // Samples may be taken for only a part of the time.
  bool is_gated() const { return starts_disabled || !control.empty(); }
};

}  // namespace bt::record
