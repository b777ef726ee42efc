#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "record/x86/exact_trace/code_cache.h"

// The call path that a thread is on, as a node in the tree of all that it has been on.
//
// Calls and returns do not always pair up: exceptions and long jumps skip returns, and coroutines
// change stacks. So each call is known by the stack slot that holds its return address, and ends
// when the stack pointer rises above that. Calls that end so are parked, since a later jump may go
// back to them.
//
// Recursion would make the tree grow with the run. A call therefore goes back to an earlier node of
// its own site, if all sites in between are also further out. A path then has every site of the
// true stack, and only pairs of caller and callee that it had; just the number of rounds is lost.
namespace bt::record::exact_trace {

class CallPaths {
 public:
  struct Node {
    u64 return_address = 0;  // or a mark, from unwind/stack_end.h
    u64 time = 0;            // at which the recording has the code of all its calls
    u32 parent = 0;          // which comes before it
    u32 fragment = Fragment::kNone;
    u32 depth = 0;
    u32 depth_of_newest = 0;  // of the innermost site that is not also further out
  };

  static constexpr u32 kRoot = 0;
  static constexpr u32 kMostDepth = 1000;

  u32 current() const { return current_; }
  std::span<const Node> nodes() const { return nodes_; }

  void run_in(const CodeCache& cache) { cache_ = &cache; }
  // Whether the code that made the node's call is still in its place.
  bool is_alive(const Node& node) const {
    return node.fragment == Fragment::kNone || !cache_ || cache_->fragments()[node.fragment].alive;
  }
  // `slot` is the stack pointer after it.
  void call(u64 return_address, u64 slot, u32 fragment, u64 time) {
    calls_.push_back({slot, return_address, current_});
    const auto known = children_.find(std::pair(u64{current_} << 32 | fragment, return_address));
    current_ = known != children_.end() ? known->second : add_child(return_address, fragment, time);
  }
  // A return or an indirect jump has led to `target`.
  void arrive(u64 target, u64 stack_pointer, bool is_return) {
    if (calls_.empty()) return settle(target, stack_pointer, is_return);
    const Call& newest = calls_.back();
    if (is_return && (newest.slot + 8 == stack_pointer || newest.return_address == target)) {
      current_ = newest.caller;
      calls_.pop_back();
    } else if (newest.slot - stack_pointer > kUsualFrame || !parked_.empty()) {
      settle(target, stack_pointer, is_return);
    }
  }
  // For a thread that starts on a copy of that one's stack.
  void continue_from(const CallPaths& creator, u64 time);
  // Where all calls from `node` count that have no node of their own.
  u32 left_out_below(u32 node);

 private:
  static constexpr u64 kUsualFrame = 64 << 10;

  struct Call {
    u64 slot = 0;
    u64 return_address = 0;
    u32 caller = 0;  // a node
  };
  struct Parked {
    Call call;
    u64 outer_slot = 0;
  };

  u32 add_child(u64 return_address, u32 fragment, u64 time);
  u32 marked_child(u32 parent, u64 mark);
  void settle(u64 target, u64 stack_pointer, bool is_return);
  void park_from(size_t first);

  u32 current_ = kRoot;
  std::vector<Call> calls_;
  std::vector<Node> nodes_{1};
  // By the node with the calling fragment, and the return address.
  absl::flat_hash_map<std::pair<u64, u64>, u32> children_;
  absl::flat_hash_map<std::pair<u32, u64>, u32> by_site_;  // several fragments can end in one call
  const CodeCache* cache_ = nullptr;
  absl::flat_hash_map<u64, Parked> parked_;  // by slot
};

}  // namespace bt::record::exact_trace
