#include "profile/loops.h"

namespace bt::profile {
namespace {

// The start of the first stretch of `length` at or after `from` that is followed by itself.
// Comparing backwards from the stretch's end lets a mismatch skip all the starts before it.
std::optional<size_t> find_repetition(const std::vector<u32>& branches, size_t from,
                                      size_t length) {
  for (size_t start = from; start + 2 * length <= branches.size();) {
    size_t unmatched = length;
    while (unmatched > 0 &&
           branches[start + unmatched - 1] == branches[start + unmatched - 1 + length])
      --unmatched;
    if (unmatched == 0) return start;
    start += unmatched;
  }
  return std::nullopt;
}

LoopRemoval collapse(std::vector<u32>& branches, std::vector<BranchTally>& tallies, size_t start,
                     size_t length) {
  size_t end = start + 2 * length;
  while (end < branches.size() && branches[end] == branches[end - length]) ++end;
  const size_t copies = (end - start) / length;
  end = start + copies * length;

  u64 cycles = 0;
  u64 timed_copies = 0;
  for (size_t copy = start; copy < end; copy += length) {
    u64 copy_cycles = 0;
    bool timed = true;
    for (size_t i = 0; i < length; ++i) {
      const BranchTally& tally = tallies[copy + i];
      copy_cycles += tally.cycles;
      timed &= tally.timed == tally.executions;
      if (copy != start) tallies[start + i] += tally;
    }
    cycles += timed ? copy_cycles : 0;
    timed_copies += timed;
  }
  tallies[start].removed_loops += copies - 1;
  tallies[start].timed_iterations += timed_copies;
  tallies[start].iteration_cycles += cycles;
  branches.erase(branches.begin() + start + length, branches.begin() + end);
  tallies.erase(tallies.begin() + start + length, tallies.begin() + end);
  return {start, length, copies - 1};
}

}  // namespace

void remove_loops(std::vector<u32>& branches, std::vector<BranchTally>& tallies,
                  std::vector<LoopRemoval>* steps) {
  for (size_t length = 1; 2 * length <= branches.size(); ++length) {
    const size_t size_before = branches.size();
    for (auto start = find_repetition(branches, 0, length); start;
         start = find_repetition(branches, *start + 1, length)) {
      const LoopRemoval step = collapse(branches, tallies, *start, length);
      if (steps) steps->push_back(step);
    }
    // An outer loop's body gets shorter as its inner loops go.
    if (branches.size() != size_before && length > 1) length = 0;
  }
}

}  // namespace bt::profile
