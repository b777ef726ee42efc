#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>

#include "replay/stream/call_chain.h"

namespace bt::profile {

// Works out how large the copies of the stacks that were cut would have had to be.
class StackSizes {
 public:
  void add(const process::ThreadView& thread, i32 tid, const stream::CallChain& chain);
  void merge(const StackSizes& other);
  // Samples by the bytes that they needed. Those whose stack has no known top are left out.
  std::map<u64, u64> needed() const;

 private:
  using StackId = std::pair<i32, u64>;  // the thread, and where the stack's mapping ends

  absl::flat_hash_map<StackId, u64> tops_;                 // known from samples that were not cut
  absl::flat_hash_map<std::pair<StackId, u64>, u64> cut_;  // by stack pointer, rounded down
};

}  // namespace bt::profile
