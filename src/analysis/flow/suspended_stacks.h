#pragma once

#include "analysis/flow/flow_places.h"

namespace bt::analysis::flow {

// The stacks of a process's coroutines and goroutines, while they do not run.
//
// A trace does not say which of them is taken up, only at what address. Many wait at the same one,
// so the answer may come only some returns later, and until then none is given.
class SuspendedStacks {
 public:
  struct Frame {
    const Function* function;
    const Place* site;
    u64 return_address;
    bool is_tail_call;

    auto operator<=>(const Frame&) const = default;
  };
  struct Stack {
    std::vector<Frame> frames;  // outermost first
    // If the callers of the first are not known: where it was taken up, and has returned to since.
    std::vector<u64> unplaced;

    auto operator<=>(const Stack&) const = default;
  };
  struct Answer {
    std::optional<Stack> stack;  // without the frames that have returned
    bool is_ambiguous = false;
  };

  // The last frame is that of the call which put it aside.
  void add(Stack stack);
  // Takes out the stack that fits: the addresses are the one at which it is taken up, and those to
  // which it has returned since.
  Answer take(std::span<const u64> addresses);

 private:
  absl::flat_hash_map<u64, std::map<Stack, u64>> counts_;  // by where they go on
};

}  // namespace bt::analysis::flow
