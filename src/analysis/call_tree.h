#pragma once

#include "analysis/label.h"

namespace bt::analysis {

// One stack's way through a tree: label numbers, read forwards or backwards.
struct Path {
  const u32* first = nullptr;
  u32 length = 0;
  i32 step = 1;
  const profile::Weight* weight = nullptr;
  const profile::PackedTallies* tallies = nullptr;  // for a branch history

  static Path of(Sequence labels, bool backwards, const profile::Weight& weight) {
    const bool turned = backwards && !labels.empty();
    return {turned ? &labels.back() : labels.data(), static_cast<u32>(labels.size()),
            turned ? -1 : 1, &weight};
  }
  u32 operator[](size_t depth) const { return first[static_cast<std::ptrdiff_t>(depth) * step]; }
};

// A run of labels that the same paths pass through.
struct TreeNode {
  std::vector<u32> labels;
  // For each label of a branch history; the tallies of other labels have no executions.
  std::vector<profile::BranchTally> tallies;
  profile::Weight total;
  profile::Weight ending;          // of the paths that end here
  std::vector<TreeNode> children;  // heaviest first
};

// Nodes below the threshold are left out; their weight stays in their parents' totals.
struct TreeThreshold {
  double period = 0;
  double share_of_siblings = 0;
};

// Merges paths into a tree, whose root has no labels. It splits the paths from the top down, so
// its cost follows what is shown and not what is left out.
TreeNode build_call_tree(std::vector<Path> paths, const TreeThreshold& threshold,
                         std::span<const Label> labels, const Vocabulary& vocabulary);

struct WholeChain {
  std::vector<std::pair<u32, profile::BranchTally>> nodes;
  profile::Weight weight;
};

// The distinct chains of at least `least_period`, heaviest first.
std::vector<WholeChain> whole_chains(const TreeNode& root, double least_period);

}  // namespace bt::analysis
