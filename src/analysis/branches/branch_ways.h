#pragma once

#include <array>
#include <optional>
#include <string>

#include "binary/symbols/object.h"

// A reader asks how often a condition was true, and the machine may jump on either outcome. So each
// way of a conditional branch is named by the line that it leads to.
namespace bt::analysis {

struct WayEnd {
  std::string path;  // printable
  u32 line = 0;
  u32 column = 0;
  // In the function of the branch's frame at this depth: a way may leave an inlined function.
  size_t depth = 0;

  // In the order of the source.
  bool precedes(const WayEnd& other) const {
    return std::tie(depth, line) < std::tie(other.depth, other.line);
  }
};

// In the order of the source, each with whether the machine jumps on it.
using BranchWays = std::array<std::pair<WayEnd, bool>, 2>;

// Nothing unless the instruction is a conditional branch whose ways lead to different lines. The
// frames of the branch below `depth` count as the line that they are inlined at.
std::optional<BranchWays> find_ways(const symbols::Object* object, u64 address, size_t depth = 0);

}  // namespace bt::analysis
