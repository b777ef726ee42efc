#include "analysis/history_notes.h"

namespace bt::analysis {

std::vector<profile::BranchTally> sum_history_notes(std::span<const Path> paths, size_t begin,
                                                    size_t end, std::span<const Label> labels) {
  // Paths that agree have passed the same number of branch ends, counted in reading order.
  struct Slot {
    size_t depth;
    size_t ends_before;
  };
  std::vector<Slot> slots;
  size_t ends = 0;
  for (size_t depth = 0; depth < end; ++depth) {
    if (!labels[paths[0][depth]].is_branch_end) continue;
    if (depth >= begin) slots.push_back({depth, ends});
    ++ends;
  }

  std::vector<profile::BranchTally> sums(end - begin);
  std::vector<profile::BranchTally> tallies;
  for (const Path& path : slots.empty() ? std::span<const Path>() : paths) {
    path.tallies->unpack(tallies);
    for (const Slot& slot : slots) {
      const size_t branch = slot.ends_before / 2;
      sums[slot.depth - begin] += tallies[path.step > 0 ? branch : tallies.size() - 1 - branch];
    }
  }
  for (const Slot& slot : slots) {
    profile::BranchTally& sum = sums[slot.depth - begin];
    if (slot.ends_before % 2) sum.removed_loops = sum.timed_iterations = sum.iteration_cycles = 0;
  }
  return sums;
}

}  // namespace bt::analysis
