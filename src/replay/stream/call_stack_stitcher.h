#pragma once

#include <memory>
#include <unordered_map>

#include "formats/perfdata/sample.h"

namespace bt::stream {

// A list of calls, towards the outermost. Samples share their tails.
struct StitchedCall {
  u64 from = 0;
  u32 depth = 0;
  std::shared_ptr<const StitchedCall> caller;
};

// The hardware keeps a call stack in a small ring, so deep stacks lose their outer calls. If the
// outermost call of a sample sits in the same slot of the thread's previous sample, then the calls
// beyond it there are taken to be still open.
class CallStackStitcher {
 public:
  explicit CallStackStitcher(const perfdata::Header& header);

  // Takes a thread's samples in time order. Returns the calls beyond those in `stack`, or null.
  std::shared_ptr<const StitchedCall> stitch(i32 tid, const perfdata::BranchStack& stack);

 private:
  struct Previous {
    std::vector<perfdata::Branch> calls;
    u64 top_slot = 0;
    std::shared_ptr<const StitchedCall> beyond;
  };

  u64 ring_size_;  // 0 if the recording does not say
  std::unordered_map<i32, Previous> previous_;
};

}  // namespace bt::stream
