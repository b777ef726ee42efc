#pragma once

#include "profile/profile.h"

// The model behind `report --total-cycles`.
namespace bt::analysis {

// Code that ran straight from one branch's target to the next branch.
struct BlockCost {
  u32 start = 0;  // locations
  u32 end = 0;
  u64 executions = 0;  // that were timed
  u64 cycles = 0;
  // By nearest rank: a time that some execution took.
  u16 median = 0;
  u16 ninetieth_percentile = 0;
  profile::Effort effort;  // in place of those two, if the program was run twice
};

struct BlockTable {
  u32 event = 0;
  u64 cycles = 0;                 // of all blocks, also those that the filter left out
  u64 cycles_over_gaps = 0;       // between branches that cannot be one path, and so in no block
  std::vector<BlockCost> blocks;  // costliest first
};

// A table for each event that has cycle counts. The profile needs kBranchSites.
std::vector<BlockTable> find_block_costs(const profile::Profile& profile,
                                         const names::CodeFilter& filter);

}  // namespace bt::analysis
