#pragma once

#include "base/fast_memory.h"
#include "base/parallel.h"
#include "formats/perfdata/path_counts.h"
#include "profile/collect/locator.h"
#include "profile/collect/slice_collector.h"
#include "profile/profile.h"
#include "profile/stack_sizes.h"

namespace bt::profile {

// One thread's samples that have neither a call chain nor a history. They repeat so often that the
// threads would keep taking the same rows of a shared table from each other.
class LoneSamples {
 public:
  // It is counted a few calls later, when its row has been fetched.
  void add(u32 context, u32 location, const Weight& weight) {
    if (location >= firsts_.size()) firsts_.resize(location + 1);
    prefetch(&firsts_[location]);
    count(std::exchange(waiting_[next_++ % waiting_.size()], {context, location, weight}));
  }

  void merge(LoneSamples other) {
    if (other.firsts_.size() > firsts_.size()) std::swap(*this, other);
    other.for_each(
        [&](u32 context, u32 location, Weight weight) { add(context, location, weight); });
  }

  // Calls `visit(context, location, weight)` once for each pair.
  template <class Visit>
  void for_each(const Visit& visit) {
    for (Row& row : waiting_) count(std::exchange(row, {}));
    for (const Row& row : firsts_)
      if (row.context != kNone) visit(row.context, row.location, row.weight);
    for (const auto& [key, weight] : others_) visit(key.first, key.second, weight);
  }

 private:
  static constexpr u32 kNone = UINT32_MAX;

  struct Row {
    u32 context = kNone;
    u32 location = 0;
    Weight weight;
  };

  void count(const Row& row) {
    if (row.context == kNone) return;
    Row& first = firsts_[row.location];
    if (first.context == kNone)
      first = row;
    else
      (first.context == row.context ? first.weight : others_[{row.context, row.location}]) +=
          row.weight;
  }

  std::vector<Row> firsts_;  // by location: most are met in one context only
  absl::flat_hash_map<std::pair<u32, u32>, Weight> others_;
  std::array<Row, 8> waiting_;
  size_t next_ = 0;
};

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
  void finish_slices();
  void read_branches(const stream::Item& item, const perfdata::Sample& sample);
  bool read_path(const stream::Item& item, const perfdata::Sample& sample);
  void add_transfers(const perfdata::Attr& event, u32 context, u32 batch);
  void add_path(const process::ThreadView& thread, u32 context, u32 batch);
  void add_counts_to(Samples& samples) const;

  SharedByCollectors& shared_;
  const CollectOptions& options_;
  Locator locator_;
  std::vector<Weight> totals_;
  std::vector<u64> branch_totals_;
  std::vector<u64> pass_totals_;
  StackSizes stack_sizes_;
  LoneSamples lone_samples_;
  absl::flat_hash_map<Transfer, u64> transfers_;
  std::optional<SliceCollector> slices_;

  // Of the current sample.
  std::vector<u32> key_;
  std::vector<u32> edges_;
  std::vector<perfdata::BranchFlags> flags_;
  std::vector<BranchTally> tallies_;
  stream::CallChain chain_;
  perfdata::PathCounts path_;
  std::vector<u32> path_edges_;
};

}  // namespace bt::profile
