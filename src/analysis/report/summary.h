#pragma once

#include "analysis/branches/source_branches.h"

// What to look at first in a recording. Each list has the most important first.
namespace bt::analysis {

inline constexpr size_t kSummaryRows = 5;

struct CostlyPlace {
  CodePlace place;
  profile::Weight weight;
  std::string blocked_in;  // for a wait: the system's function that the place called, if any
};

// By their own cost. Code without lines counts by function, and code without a name by binary.
std::vector<CostlyPlace> hottest_lines(const profile::Profile& profile);
// Of a profile of waits. Every program waits in the C library, so a wait counts for its innermost
// named frame outside the system's libraries and headers.
std::vector<CostlyPlace> longest_waits(const profile::Profile& waits);

struct BranchesToFix {
  // What is known to choose by, from the best to the least.
  enum class Basis : u8 { kCost, kMispredicts, kRarerWay };

  Basis basis = Basis::kRarerWay;
  std::vector<size_t> rows;
};

BranchesToFix branches_to_fix(std::span<const SourceBranch> branches);

// The event that holds the profile's waits, if it has any.
std::optional<u32> event_of_waits(const profile::Profile& profile);

}  // namespace bt::analysis
