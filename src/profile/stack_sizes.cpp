#include "profile/stack_sizes.h"

namespace bt::profile {

void StackSizes::add(const process::ThreadView& thread, i32 tid, const stream::CallChain& chain) {
  constexpr u64 kGrain = 256;
  if (chain.scratch.empty()) return;
  const u64 bottom = chain.scratch.front().stack_pointer;
  const process::Mapping* mapping = thread.user.find(bottom);
  const StackId stack{tid, mapping ? mapping->end : 0};
  if (chain.end == unwind::StackEnd::kCopyRanOut) ++cut_[{stack, bottom / kGrain * kGrain}];
  if (chain.end == unwind::StackEnd::kWhole)
    tops_[stack] = std::max(tops_[stack], chain.scratch.back().stack_pointer + kGrain);
}

void StackSizes::merge(const StackSizes& other) {
  for (const auto& [stack, top] : other.tops_) tops_[stack] = std::max(tops_[stack], top);
  for (const auto& [key, samples] : other.cut_) cut_[key] += samples;
}

std::map<u64, u64> StackSizes::needed() const {
  std::map<u64, u64> sizes;
  for (const auto& [key, samples] : cut_) {
    const auto& [stack, bottom] = key;
    const auto known = tops_.find(stack);
    const u64 top = known != tops_.end() && known->second > bottom ? known->second : stack.second;
    if (top > bottom) sizes[top - bottom] += samples;
  }
  return sizes;
}

}  // namespace bt::profile
