#pragma once

#include "analysis/report/report.h"

// A report merges what reads the same. To show code, it is traced back to frames that really were
// recorded: the heaviest of those that were merged.
namespace bt::analysis {

struct Witness {
  std::optional<u32> frame;  // nothing for a node that only marks a gap or a seam
  // For the end of a branch.
  bool is_target = false;
  u32 other_end = 0;
  size_t other_lines = 0;  // that were merged into the node
};

// For each label of a chain that starts at the root of the entry's tree. All are of one sample.
std::vector<Witness> witnesses_of(const Report& report, const Entry& entry,
                                  std::span<const u32> labels);

// Nothing if no key of the entry is of code.
std::optional<u32> witness_of(const Report& report, const Table& table, const Entry& entry);

}  // namespace bt::analysis
