#pragma once

#include "record/lookahead/look_ahead.h"
#include "record/stacks/sample_queue.h"
#include "record/stacks/stopped_thread.h"
#include "record/stacks/tracer.h"

namespace bt::record {

struct StackStatistics {
  std::map<Ending, u64> endings;
  u64 confirmed = 0;
  u64 refuted = 0;
};

// The kinds of branches that a branch_sample_type asks for. Throws for those that need hardware.
BranchSelection select_branches(u64 filter, size_t depth);

struct SamplerSettings {
  perfdata::Attr attr;
  BranchSelection selection;
  bool check = false;
  // A number that changes whenever a traced process maps code. Empty if some could go unheard.
  std::function<u64()> mapping_activity;
};

// Makes a sample of a stopped thread. All of it describes the moment at which the look-ahead ends:
// the branches lead up to `ip`, and the call chain, registers and stack are those of that moment.
class Sampler {
 public:
  Sampler(const SamplerSettings& settings, SampleQueue& queue, StackStatistics& statistics);

  void sample(const SampledThread& thread);

 private:
  void update_code_version(ProcessMemory& memory);
  bool can_look_ahead(const SampledThread& thread);
  void walk_frames(const Path& path);
  void copy_stack(const Path& path, const ThreadState& state);

  LookAhead look_ahead_;
  perfdata::Attr attr_;
  BranchSelection selection_;
  bool check_;
  std::function<u64()> mapping_activity_;
  u64 last_activity_ = 0;
  std::chrono::steady_clock::time_point last_change_;
  u64 newest_code_version_ = 0;
  u64 oldest_valid_code_version_ = 1;
  SampleQueue& queue_;
  StackStatistics& statistics_;
  MemoryCopy memory_;
  std::vector<perfdata::BranchToWrite> branches_;
  std::vector<u64> call_chain_;
  std::vector<u64> registers_;
  std::vector<u8> stack_;
};

}  // namespace bt::record
