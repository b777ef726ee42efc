#pragma once

#include <vector>

#include "formats/perfdata/sample.h"

namespace bt::perfdata {

// How often each taken branch came up on one long path of a thread. With software branch stacks, a
// sample may carry one in its raw data, which other readers skip.
//
// All numbers are LEB128, and differences are zigzag-coded. First comes the format, 1; a sample
// without a path has 0. Then the number of branches, and for each the distance of its source from
// the one before, that of its target from its source, and its type. Then the number of steps, and
// each step's three fields.
struct PathCounts {
  struct Step {
    u32 branch = 0;
    u32 previous = 0;  // 1 + the branch from whose target the code ran straight to it, or 0
    u32 count = 0;
  };

  std::vector<Branch> branches;
  std::vector<Step> steps;

  std::vector<u8> encode() const;
  // Throws Error if it is damaged.
  void decode(Bytes raw);
};

}  // namespace bt::perfdata
