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

// Finds the first branch at which two runs of one program differ. Addresses count within their
// files, and threads are paired in the order in which they start.
class Diff {
 public:
  struct Parting {
    size_t thread = 0;                   // from 0
    std::vector<Walker::Call> calls;     // around the place, outermost first
    const Place* place = nullptr;        // the last instruction that both ran; null if none
    std::array<const Place*, 2> next{};  // where each run goes on; null if it ends
  };

  // The system's libraries, which differ with every address and clock, count only on request.
  Diff(trace::Trace& first, trace::Trace& second, const CodeChoice& code, bool with_libraries,
       Diagnostics& diagnostics);

  // Empty if the runs are alike.
  const std::optional<Parting>& parting() const { return parting_; }
  // The branches that are alike: in the parting's thread up to it, or else in all.
  u64 common_branches() const { return common_; }
  const std::array<std::vector<i32>, 2>& threads() const { return threads_; }

 private:
  class Run;

  void compare_thread(size_t index, std::array<trace::Trace*, 2> traces);

  Options options_;
  bool with_libraries_;
  Places places_;
  std::array<std::vector<i32>, 2> threads_;
  std::optional<Parting> parting_;
  u64 common_ = 0;
};

}  // namespace bt::analysis::flow
