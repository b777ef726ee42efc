#pragma once

#include "analysis/flow/compared_run.h"

namespace bt::analysis::flow {

// Finds where two runs of one program part and meet again. Addresses count within their files, and
// threads are paired in the order in which they start.
//
// The runs meet at the first branch that both take in the call in which they parted, or in one
// around it. If one went round a loop that the other left, they meet when it leaves too.
class Diff {
 public:
  // What one run did and the other did not. The runs have their own objects, so all goes by text.
  struct OnlyOne {
    std::map<std::string, u64> calls;  // how many more
    std::map<std::pair<std::string_view, u32>, Line> lines;
    u64 rounds = 0;  // of a loop
  };
  struct Parting {
    size_t thread = 0;        // from 0
    u64 common_branches = 0;  // of the thread, up to the first time
    u64 times = 0;
    std::shared_ptr<const Walker::Call> call;
    const Place* place = nullptr;        // the last compared instruction that both ran
    const Function* library = nullptr;   // if that calls the code in which they part
    std::array<const Place*, 2> next{};  // where each run goes on; null if it ends
    const Place* meeting = nullptr;      // null if they did not, the first time
    std::array<OnlyOne, 2> only;         // in the call in which they part, over all times
  };

  // The system's libraries, which differ with every address and clock, count only on request.
  Diff(trace::Trace& first, trace::Trace& second, const CodeChoice& code, bool with_libraries,
       Diagnostics& diagnostics, Progress& progress);

  // One for each place and way of parting, in the order of their first times.
  std::span<const Parting> partings() const { return partings_; }
  // The functions that only one run ever called, and the lines that only one ever ran.
  const std::array<OnlyOne, 2>& only() const { return only_; }
  u64 common_branches() const { return common_; }
  const std::array<std::vector<i32>, 2>& threads() const { return threads_; }

 private:
  class Pair;

  const CodeChoice code_;
  Places places_;
  std::array<std::vector<i32>, 2> threads_;
  std::vector<Parting> partings_;
  std::array<OnlyOne, 2> only_;
  u64 common_ = 0;
};

}  // namespace bt::analysis::flow
