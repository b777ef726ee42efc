#pragma once

#include "profile/branch_tally.h"

// A branch history that was taken in a loop is mostly that loop, cut at another point in each
// sample. As they are, such histories neither merge nor show what led to the loop. So each run of
// repetitions is reduced to one copy.
//
// Stretches are tried from the shortest up, as an inner loop has to go before the rounds of the
// loop around it can be equal: they may have run it different numbers of times. Removing a long
// stretch can make shorter ones adjacent, so the search then starts again. Each removal shortens
// the history, so it ends.
//
// Nothing is lost: the tallies of all copies add up in the one that stays, and each pair of
// neighbours in the result was a pair of neighbours in the history. An iteration's cycles count
// only if each of its branches was timed.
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
