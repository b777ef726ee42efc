#pragma once

#include <absl/container/node_hash_map.h>

#include "profile/collect/word_counts.h"
#include "replay/trace/slicer.h"

namespace bt::profile {

// One thread's counts of what ran in slices of a trace, by run-time address. A slice's branches
// cost one probe each; addresses get their meaning later, once for each distinct one.
class TraceCounts {
 public:
  // Slices whose addresses mean the same, and that the profile does not tell apart.
  struct Group {
    u32 context;  // the profile's
    process::ThreadView thread;
    trace::Context moment;
  };
  struct Visitor {
    std::function<void(const Group&, u64 address, u64 count)> instruction;
    // `previous` is all 0 if it is unknown or not wanted.
    std::function<void(const Group&, trace::Edge edge, trace::Edge previous, u64 count)> branch;
    std::function<void(const Group&, u64 start, u64 end, bool ends_in_branch, u64 count)> run;
  };

  explicit TraceCounts(trace::Trace& trace) : trace_(trace) {}

  // These return how many they counted.
  u64 add_instructions(const trace::Slice& slice, u32 context);
  u64 add_branches(const trace::Slice& slice, u32 context, bool with_previous);
  void add_runs(const trace::Slice& slice, u32 context);

  // Whether it is time to drain.
  bool is_large() const;
  // Hands out the counts, and forgets them.
  void drain(const Visitor& visit);

 private:
  struct Tables {
    Group group;
    WordCounts<2> instructions;  // by the first one and their number
    WordCounts<2> runs;          // by start, and twice the size plus whether a branch ends it
    WordCounts<2> edges;         // by source and target
    WordCounts<4> pairs;         // by those, and the previous edge's

    size_t size() const { return instructions.size() + runs.size() + edges.size() + pairs.size(); }
  };

  Tables& tables_of(const trace::Slice& slice, u32 context);

  trace::Trace& trace_;
  absl::node_hash_map<std::tuple<u32, i32, u64, isa::Mode>, Tables> tables_;
  size_t size_ = 0;
};

}  // namespace bt::profile
