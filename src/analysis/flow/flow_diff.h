#pragma once

#include "analysis/flow/flow_walker.h"

namespace bt::analysis::flow {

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
