#pragma once

#include "base/per_thread.h"
#include "formats/perfdata/path_counts.h"
#include "profile/collect/locator.h"
#include "profile/collect/lone_samples.h"
#include "profile/collect/trace_counts.h"
#include "profile/stack_sizes.h"

namespace bt::profile {

// What the threads build together.
struct SharedByCollectors {
  SharedByCollectors(const stream::Recording& source, const CollectOptions& chosen)
      : recording(source),
        options(chosen),
        chains(source, chosen.most_frames, stream::CallChainReader::HardwareLeaf::kSampledAddress) {
  }

  const stream::Recording& recording;
  const CollectOptions& options;
  stream::CallChainReader chains;
  Numbering numbering;
  SequenceTable<StackCounts> stacks;
  BackgroundTasks background;
};

// Counts samples and slices of traces, on one thread.
class Collector {
 public:
  explicit Collector(SharedByCollectors& shared);

  void add(const stream::Batch& batch);
  void add(const stream::Item& item, const perfdata::Sample& sample);

  // Once all threads are done.
  static Samples gather(SharedByCollectors& shared, PerThread<Collector>& collectors);

 private:
  void add(const trace::Slice& slice);
  void drain_trace_counts();
  void read_branches(const stream::Item& item, const perfdata::Sample& sample);
  bool read_path(const stream::Item& item, const perfdata::Sample& sample);
  void add_transfers(u32 context, u32 batch);
  void add_path(const process::ThreadView& thread, u32 context, u32 batch);
  void add_counts_to(Samples& samples) const;

  SharedByCollectors& shared_;
  const CollectOptions& options_;
  Locator locator_;
  std::vector<Weight> totals_;
  std::vector<u64> branch_totals_;
  StackSizes stack_sizes_;
  LoneSamples lone_samples_;
  absl::flat_hash_map<Transfer, u64> transfers_;
  std::vector<Run> runs_;
  std::optional<TraceCounts> trace_counts_;

  // Of the current sample.
  std::vector<u32> key_;
  std::vector<u32> edges_;
  std::vector<u32> flags_;
  std::vector<BranchTally> tallies_;
  stream::CallChain chain_;
  perfdata::PathCounts path_;
  std::vector<u32> path_edges_;
};

}  // namespace bt::profile
