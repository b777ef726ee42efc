#include "analysis/flow/suspended_stacks.h"

namespace bt::analysis::flow {
namespace {

// How many frames are left after these returns; nothing if the stack does not make them.
std::optional<size_t> frames_after(const SuspendedStacks::Stack& stack,
                                   std::span<const u64> returns) {
  size_t size = stack.frames.size();
  for (const u64 address : returns) {
    while (size > 1 && stack.frames[size - 1].is_tail_call) --size;
    if (size <= 1) return 0;
    if (stack.frames[--size].return_address != address) return std::nullopt;
  }
  return size;
}

using StackCounts = std::map<SuspendedStacks::Stack, u64>;

// The one that fits and is not `other_than`; the end if there is none, or several.
StackCounts::iterator find_fitting(StackCounts& stacks, std::span<const u64> returns,
                                   const SuspendedStacks::Stack* other_than, bool& is_ambiguous) {
  auto fitting = stacks.end();
  for (auto it = stacks.begin(); it != stacks.end(); ++it) {
    if (&it->first == other_than || !frames_after(it->first, returns)) continue;
    is_ambiguous = fitting != stacks.end();
    if (is_ambiguous) return stacks.end();
    fitting = it;
  }
  return fitting;
}

SuspendedStacks::Stack take_one(StackCounts& stacks, StackCounts::iterator entry) {
  SuspendedStacks::Stack stack = entry->first;
  if (--entry->second == 0) stacks.erase(entry);
  return stack;
}

// Threads are walked only roughly in order, so a stack can be taken up before it is known to have
// been put aside. This joins one such with its callers, and is false if there is none.
bool join_one(StackCounts& stacks, u64 address) {
  for (auto inner = stacks.begin(); inner != stacks.end(); ++inner) {
    const std::vector<u64>& returns = inner->first.unplaced;
    bool is_ambiguous = false;
    if (returns.empty() || returns[0] != address) continue;
    const auto outer = find_fitting(stacks, returns, &inner->first, is_ambiguous);
    const size_t size = outer == stacks.end() ? 0 : frames_after(outer->first, returns).value_or(0);
    if (!size) continue;
    SuspendedStacks::Stack joined = take_one(stacks, outer);
    const SuspendedStacks::Stack rest = take_one(stacks, inner);
    joined.frames.resize(size);
    joined.frames.insert(joined.frames.end(), rest.frames.begin() + 1, rest.frames.end());
    ++stacks[std::move(joined)];
    return true;
  }
  return false;
}

}  // namespace

void SuspendedStacks::add(Stack stack) {
  const u64 address = stack.frames.back().return_address;
  ++counts_[address][std::move(stack)];
}

SuspendedStacks::Answer SuspendedStacks::take(std::span<const u64> addresses) {
  const auto waiting = counts_.find(addresses[0]);
  if (waiting == counts_.end()) return {};
  StackCounts& stacks = waiting->second;
  while (join_one(stacks, addresses[0])) continue;
  bool is_ambiguous = false;
  const auto fitting = find_fitting(stacks, addresses, nullptr, is_ambiguous);
  if (fitting == stacks.end()) return {.is_ambiguous = is_ambiguous};
  Stack stack = take_one(stacks, fitting);
  stack.frames.resize(frames_after(stack, addresses).value_or(0));
  return stack.frames.empty() ? Answer{} : Answer{std::move(stack)};
}

}  // namespace bt::analysis::flow
