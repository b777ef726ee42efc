#pragma once

#include "analysis/report/label.h"

namespace bt::analysis {

// One stack's way through a tree: label numbers, read forwards or backwards.
struct Path {
  const u32* first = nullptr;
  u32 length = 0;
  i32 step : 2 = 1;
  // How far behind each label its count of folded frames is stored; 0 if none were folded.
  u32 repeats_offset : 30 = 0;
  const profile::Weight* weight = nullptr;
  const profile::PackedTallies* tallies = nullptr;  // for a branch history

  static Path of(Sequence labels, bool backwards, const profile::Weight& weight) {
    const bool turned = backwards && !labels.empty();
    return {turned ? &labels.back() : labels.data(), static_cast<u32>(labels.size()),
            turned ? -1 : 1, 0, &weight};
  }
  u32 operator[](size_t depth) const { return first[static_cast<std::ptrdiff_t>(depth) * step]; }
  u32 repeats(size_t depth) const {
    return repeats_offset ? first[static_cast<std::ptrdiff_t>(depth) * step + repeats_offset] : 1;
  }
};

// How many frames of a recursion one label stands for.
struct Repeats {
  u32 least = 1;
  u32 most = 1;
};

struct ChainLink {
  u32 label = 0;
  profile::BranchTally tally;
  Repeats repeats;
};

// A run of labels that the same paths pass through.
struct TreeNode {
  std::vector<u32> labels;
  // For each label of a branch history; the tallies of other labels have no executions.
  std::vector<profile::BranchTally> tallies;
  profile::Weight total;
  profile::Weight ending;          // of the paths that end here
  std::vector<TreeNode> children;  // heaviest first
  std::vector<Repeats> repeats;    // for each label; empty if no path was folded

  ChainLink link(size_t i) const {
    return {labels[i], tallies.empty() ? profile::BranchTally() : tallies[i],
            repeats.empty() ? Repeats() : repeats[i]};
  }
};

// Nodes below the threshold are left out; their weight stays in their parents' totals.
struct TreeThreshold {
  double period = 0;
  double share_of_siblings = 0;
};

// Merges paths into a tree, whose root has no labels. It splits the paths from the top down, so
// its cost follows what is shown and not what is left out.
TreeNode build_call_tree(std::span<const Path> paths, const TreeThreshold& threshold,
                         std::span<const Label> labels, const Vocabulary& vocabulary);

struct WholeChain {
  std::vector<ChainLink> nodes;
  profile::Weight weight;
};

// The distinct chains of at least `least_period`, heaviest first.
std::vector<WholeChain> whole_chains(const TreeNode& root, double least_period);

// The tallies for the labels from `begin` to `end` of branch histories that agree that far. Both
// ends of a branch get its tally; the figures of a loop go to the end that is shown first.
std::vector<profile::BranchTally> sum_history_notes(std::span<const Path> paths, size_t begin,
                                                    size_t end, std::span<const Label> labels);

}  // namespace bt::analysis
