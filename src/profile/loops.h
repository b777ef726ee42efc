#pragma once

#include "profile/branch_tally.h"

namespace bt::profile {

// One step of remove_loops: the `length` branches at `position` were followed by `removed` copies.
struct LoopRemoval {
  size_t position;
  size_t length;
  size_t removed;
};

// Leaves one copy of every run of repetitions, inner loops first, until no stretch is followed by
// itself. The tallies of the copies add up in the one that stays, whose first branch also gets the
// loop's figures. Undoing `steps`, last first, gives back the history.
void remove_loops(std::vector<u32>& branches, std::vector<BranchTally>& tallies,
                  std::vector<LoopRemoval>* steps = nullptr);

}  // namespace bt::profile
