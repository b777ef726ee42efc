#pragma once

#include "analysis/flow/flow_walker.h"
#include "base/progress.h"
#include "profile/sample_filter.h"

namespace bt::analysis::flow {

// The calls of a whole trace.
class Flow {
 public:
  struct Thread {
    i32 pid;
    i32 tid;
    std::string name;
    u32 root;
  };

  // The filter chooses whole threads. The options must outlive it.
  Flow(trace::Trace& trace, const Options& options, const profile::SampleFilter& threads,
       Diagnostics& diagnostics, Progress& progress);

  bool is_empty() const;
  const Tree& tree() const { return tree_; }
  // In the order of their first branches.
  std::span<const Thread> threads() const { return threads_; }

 private:
  Places places_;
  Tree tree_;
  std::vector<Thread> threads_;
};

}  // namespace bt::analysis::flow
