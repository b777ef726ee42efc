#include "record/x86/exact_trace/call_paths.h"

#include "replay/unwind/stack_end.h"

namespace bt::record::exact_trace {
namespace {

constexpr u64 kCallersUnknown = unwind::mark_of(unwind::StackEnd::kSwitched);
constexpr size_t kMostNodes = 1 << 20;
// How far above its first call a thread's first function may have its stack pointer.
constexpr u64 kFirstFrame = 256;

}  // namespace

u32 CallPaths::marked_child(u32 parent, u64 mark) {
  const auto [entry, is_new] =
      children_.try_emplace({u64{parent} << 32 | Fragment::kNone, mark}, nodes_.size());
  if (is_new) {
    const Node outer = nodes_[parent];
    nodes_.push_back({mark, outer.time, parent, Fragment::kNone, outer.depth + 1, outer.depth + 1});
  }
  return entry->second;
}

u32 CallPaths::left_out_below(u32 node) {
  return nodes_[node].return_address == unwind::kCallsLeftOut
             ? node
             : marked_child(node, unwind::kCallsLeftOut);
}

u32 CallPaths::add_child(u64 return_address, u32 fragment, u64 time) {
  const Node outer = nodes_[current_];
  if (outer.return_address == unwind::kCallsLeftOut) return current_;
  if (const auto known = by_site_.find({current_, return_address});
      known != by_site_.end() && is_alive(nodes_[known->second]))
    return children_[{u64{current_} << 32 | fragment, return_address}] = known->second;
  u32 same_site = current_;
  while (same_site != kRoot && nodes_[same_site].return_address != return_address)
    same_site = nodes_[same_site].parent;
  u32 child = same_site;
  if (same_site == kRoot || nodes_[same_site].depth < outer.depth_of_newest) {
    if (nodes_.size() >= kMostNodes || outer.depth >= kMostDepth) return left_out_below(current_);
    child = by_site_[{current_, return_address}] = nodes_.size();
    nodes_.push_back({return_address, std::max(time, outer.time), current_, fragment,
                      outer.depth + 1,
                      same_site == kRoot ? outer.depth + 1 : outer.depth_of_newest});
  }
  return children_[{u64{current_} << 32 | fragment, return_address}] = child;
}

void CallPaths::park_from(size_t first) {
  for (size_t i = first; i < calls_.size(); ++i)
    parked_[calls_[i].slot] = {calls_[i], i ? calls_[i - 1].slot : 0};
  calls_.resize(first);
}

void CallPaths::settle(u64 target, u64 stack_pointer, bool is_return) {
  // A coroutine goes on just after the call by which it left.
  if (const auto left = parked_.find(stack_pointer - 8);
      left != parked_.end() && left->second.call.return_address == target) {
    const Parked resumed = parked_.extract(left).mapped();
    std::vector<Call> outer_calls;
    for (u64 slot = resumed.outer_slot; parked_.contains(slot);) {
      const Parked outer = parked_.extract(slot).mapped();
      outer_calls.push_back(outer.call);
      slot = outer.outer_slot;
    }
    park_from(0);
    calls_.assign(outer_calls.rbegin(), outer_calls.rend());
    current_ = resumed.call.caller;
    return;
  }
  if (calls_.empty() ? !is_return : calls_.back().slot - stack_pointer <= kUsualFrame) return;

  const auto ended =
      std::ranges::find_if(calls_, [&](const Call& call) { return call.slot < stack_pointer; });
  const bool is_inside = ended != calls_.end() &&
                         (ended != calls_.begin() || stack_pointer - ended->slot <= kFirstFrame);
  if (is_inside) {
    current_ = ended->caller;
    park_from(ended - calls_.begin());
  } else if (is_return || ended != calls_.end()) {  // else a jump within a large frame
    current_ = marked_child(kRoot, kCallersUnknown);
    park_from(0);
  }
}

void CallPaths::continue_from(const CallPaths& creator, u64 time) {
  if ((creator.calls_.empty() ? creator.current_ : creator.calls_[0].caller) != kRoot)
    current_ = marked_child(kRoot, kCallersUnknown);
  for (const Call& outer : creator.calls_)
    call(outer.return_address, outer.slot, Fragment::kNone, time);
}

}  // namespace bt::record::exact_trace
