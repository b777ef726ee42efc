#pragma once

#include "profile/collect/locator.h"
#include "profile/collect/trace_counts.h"

namespace bt::profile {

// Counts whole slices of a trace, on one thread, in the numbers of a profile.
class SliceCollector {
 public:
  struct Wanted {
    bool instructions = false;
    bool branches = false;
    bool previous_edges = false;
    bool runs = false;
    bool misses = false;
    bool passes = false;
  };
  struct Totals {
    u64 instructions = 0;
    u64 branches = 0;
    u64 passes = 0;
  };

  SliceCollector(trace::Trace& trace, Locator& locator, const Wanted& wanted)
      : counts_(trace), locator_(locator), wanted_(wanted) {}

  // These give the totals of what is wanted.
  Totals add(const trace::Slice& slice, u32 context);
  Totals skip(const trace::Slice& slice) const;

  // Before the results are taken.
  void drain();
  // By context and location.
  const auto& executions() const { return executions_; }
  void add_branches_to(Samples& samples) const;

 private:
  u64 passes_in(const trace::Slice& slice) const;

  TraceCounts counts_;
  Locator& locator_;
  Wanted wanted_;
  absl::flat_hash_map<std::pair<u32, u32>, u64> executions_;
  absl::flat_hash_map<Transfer, u64> transfers_;
  absl::flat_hash_map<std::tuple<u32, u32, bool>, u64> runs_;
  absl::flat_hash_map<Way, u64> misses_;
  absl::flat_hash_map<Way, u64> passes_;
};

}  // namespace bt::profile
