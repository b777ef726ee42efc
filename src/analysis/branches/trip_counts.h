#pragma once

#include "analysis/branches/branch_sites.h"

namespace bt::analysis {

// How many recorded straight runs passed each address of one object.
class Coverage {
 public:
  struct Run {
    u64 start;
    u64 end;
    Seen count;
  };

  explicit Coverage(std::vector<Run> runs);
  Seen at(u64 address) const;
  bool has(u64 address) const;

 private:
  std::vector<Run> runs_;     // by their starts
  std::vector<u64> reaches_;  // the highest end so far
};

// Finds the loops around the object's sites, which are in address order, and gives the branch that
// closes each loop its trips. A jump backwards is not enough: cold code jumps back too.
void count_trips(const symbols::Object& object, const Coverage& coverage,
                 std::span<BranchSite> sites);

}  // namespace bt::analysis
