#pragma once

#include "profile/needs.h"
#include "profile/profile.h"
#include "profile/sample_filter.h"
#include "replay/stream/recording.h"

namespace bt::profile {

struct CollectOptions {
  Needs needs = 0;
  SampleFilter filter;
  stream::StreamOptions stream;
  u64 time_quantum = 0;  // in nanoseconds; 0 merges all times
  size_t most_frames = SIZE_MAX;
  // Start to read the debug information of objects as soon as they are hit.
  bool prepares_debug_info = false;

  bool wants(Needs some) const { return needs & some; }
};

// What is distinct in one recording, before it has names. The members are those of a Profile.
struct Samples {
  std::vector<Weight> totals;
  std::vector<u64> branch_totals;
  std::vector<u64> pass_totals;
  std::map<u64, u64> cut_stack_sizes;
  std::vector<Context> contexts;
  std::vector<Location> locations;
  std::vector<Edge> edges;
  std::vector<std::pair<Transfer, u64>> transfers;
  std::vector<Run> runs;
  std::vector<std::pair<Way, u64>> misses;
  std::vector<std::pair<Way, u64>> passes;
  std::vector<TimedInstruction> efforts;
  SequenceTable<StackCounts> stacks;
  // As in its Input.
  bool is_counted = false;
  bool is_modelled = false;
  std::optional<Clock> clock;
  std::string why_no_cycles;  // although it has two runs
};

// Reads the whole recording, to whose objects the result refers.
Samples collect(stream::Recording& recording, const CollectOptions& options, Progress& progress);

// Samples on the side, for a command that streams the samples itself but should still warn of
// what is wrong with them. Of a large recording or a pipe it takes one sample in 32.
class Survey {
 public:
  Survey(const stream::Recording& recording, CollectOptions options);
  ~Survey();

  // From any thread.
  void add(const stream::Item& item, const perfdata::Sample& sample);
  Samples finish();

 private:
  struct State;

  std::unique_ptr<State> state_;
  bool takes_all_ = false;
};

}  // namespace bt::profile
