#include "analysis/call_tree.h"

#include <algorithm>

#include "analysis/history_notes.h"

namespace bt::analysis {
namespace {

using profile::Weight;

class TreeBuilder {
 public:
  TreeBuilder(const TreeThreshold& threshold, std::span<const Label> labels,
              const Vocabulary& vocabulary)
      : threshold_(threshold), labels_(labels), vocabulary_(vocabulary) {}

  // All of `paths` agree before `depth`, where `node` ends.
  void add_children(TreeNode& node, std::span<Path> paths, size_t depth) {
    const std::vector<Group> groups = split(paths, depth, node.ending);
    const auto going_on = static_cast<double>(node.total.period - node.ending.period);
    const double least = std::max(threshold_.period, threshold_.share_of_siblings * going_on);
    for (const Group& group : groups) {
      if (static_cast<double>(group.weight.period) < least) continue;
      const std::span<Path> members = paths.subspan(group.begin, group.size);
      const size_t end = common_length(members, depth + 1);
      TreeNode& child = node.children.emplace_back();
      child.total = group.weight;
      for (size_t i = depth; i < end; ++i) child.labels.push_back(members[0][i]);
      if (members[0].tallies) child.tallies = sum_history_notes(members, depth, end, labels_);
      child.repeats = repeats_of(members, depth, end);
      add_children(child, members, end);
    }
    std::ranges::sort(node.children, [this](const TreeNode& a, const TreeNode& b) {
      if (a.total.period != b.total.period) return a.total.period > b.total.period;
      return vocabulary_.compare(labels_[a.labels[0]], labels_[b.labels[0]]) < 0;
    });
  }

 private:
  struct Group {
    Weight weight;
    size_t size = 0;
    size_t begin = 0;
  };

  // Brings the paths with the same label at `depth` together, over those that end there.
  std::vector<Group> split(std::span<Path> paths, size_t depth, Weight& ending) {
    std::vector<Group> groups;
    group_of_label_.clear();
    scratch_.clear();
    for (const Path& path : paths) {
      if (path.length == depth) {
        ending += *path.weight;
        continue;
      }
      const auto [entry, is_new] = group_of_label_.try_emplace(path[depth], groups.size());
      if (is_new) groups.emplace_back();
      groups[entry->second].weight += *path.weight;
      ++groups[entry->second].size;
      scratch_.emplace_back(entry->second, path);
    }
    size_t end = 0;
    for (Group& group : groups) group.begin = end += group.size;
    for (const auto& [group, path] : scratch_) paths[--groups[group].begin] = path;
    return groups;
  }

  static std::vector<Repeats> repeats_of(std::span<const Path> paths, size_t begin, size_t end) {
    if (std::ranges::none_of(paths, [](const Path& path) { return path.repeats_offset; }))
      return {};
    std::vector<Repeats> all(end - begin, {UINT32_MAX, 0});
    for (const Path& path : paths)
      for (size_t depth = begin; depth < end; ++depth) {
        Repeats& repeats = all[depth - begin];
        repeats = {std::min(repeats.least, path.repeats(depth)),
                   std::max(repeats.most, path.repeats(depth))};
      }
    return all;
  }

  static size_t common_length(std::span<const Path> paths, size_t known) {
    size_t common = paths[0].length;
    for (const Path& path : paths.subspan(1)) {
      if (common == known) break;
      const size_t most = std::min<size_t>(common, path.length);
      for (common = known; common < most && path[common] == paths[0][common];) ++common;
    }
    return common;
  }

  const TreeThreshold& threshold_;
  std::span<const Label> labels_;
  const Vocabulary& vocabulary_;
  absl::flat_hash_map<u32, u32> group_of_label_;
  std::vector<std::pair<u32, Path>> scratch_;
};

void add_whole_chains(const TreeNode& node, double least_period, WholeChain& chain,
                      std::vector<WholeChain>& chains) {
  const size_t before = chain.nodes.size();
  for (size_t i = 0; i < node.labels.size(); ++i) chain.nodes.push_back(node.link(i));
  chain.weight = node.ending;
  if (!chain.nodes.empty() && node.ending.samples &&
      static_cast<double>(node.ending.period) >= least_period)
    chains.push_back(chain);
  for (const TreeNode& child : node.children) add_whole_chains(child, least_period, chain, chains);
  chain.nodes.resize(before);
}

}  // namespace

TreeNode build_call_tree(std::vector<Path> paths, const TreeThreshold& threshold,
                         std::span<const Label> labels, const Vocabulary& vocabulary) {
  TreeNode root;
  for (const Path& path : paths) root.total += *path.weight;
  TreeBuilder(threshold, labels, vocabulary).add_children(root, paths, 0);
  return root;
}

std::vector<WholeChain> whole_chains(const TreeNode& root, double least_period) {
  std::vector<WholeChain> chains;
  WholeChain chain;
  add_whole_chains(root, least_period, chain, chains);
  std::ranges::stable_sort(chains, std::greater(),
                           [](const WholeChain& c) { return c.weight.period; });
  return chains;
}

}  // namespace bt::analysis
