#pragma once

#include "analysis/branch_sites.h"

namespace bt::analysis {

// How many recorded straight runs passed each address of one object.
class Coverage {
 public:
  // An address, and what the count changes by there (modulo 2^64).
  using Step = std::pair<u64, u64>;

  explicit Coverage(std::vector<Step> steps);
  u64 at(u64 address) const;

 private:
  std::vector<Step> levels_;
};

// Finds the loops around the object's sites, which are in address order, and gives the branch that
// closes each loop its trips. A jump backwards is not enough: cold code jumps back too.
void count_trips(const symbols::Object& object, const Coverage& coverage,
                 std::span<BranchSite> sites);

}  // namespace bt::analysis
