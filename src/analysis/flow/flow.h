#pragma once

#include "analysis/flow/flow_tree.h"
#include "analysis/flow/trace_walk.h"

namespace bt::analysis::flow {

struct Options : Detail {
  u32 depth = kAnyDepth;
  CodeChoice code;
  u64 tail = 0;                 // if above 0, only so many last lines of each thread are needed
  bool only_slow_call = false;  // the lines from the call that fired a trigger on
};

// The calls of a whole trace.
class Flow {
 public:
  struct Thread : flow::Thread {
    u32 root;
  };

  // The filter chooses whole threads. The options must outlive it.
  Flow(trace::Trace& trace, const Options& options, const profile::SampleFilter& threads,
       Diagnostics& diagnostics, Progress& progress);

  bool is_empty() const;
  const Options& options() const { return options_; }
  // Whether the trace says how long its system calls took.
  bool has_times() const { return has_times_; }
  const Tree& tree() const { return tree_; }
  // In the order of their first branches.
  std::span<const Thread> threads() const { return threads_; }

 private:
  const Options& options_;
  Places places_;
  Tree tree_;
  std::vector<Thread> threads_;
  bool has_times_ = false;
};

}  // namespace bt::analysis::flow
