#include "analysis/report/call_tree.h"

#include <algorithm>

#include "base/fast_memory.h"

namespace bt::analysis {
namespace {

using profile::Weight;

class TreeBuilder {
 public:
  TreeBuilder(const TreeThreshold& threshold, std::span<const Label> labels,
              const Vocabulary& vocabulary)
      : threshold_(threshold), labels_(labels), vocabulary_(vocabulary) {}

  // All of `paths` agree before `depth`, where `node` ends. They are sorted into `room`, and from
  // there into `spare`, and so on in turn. Both are as long as `paths`, which may be `spare`
  // itself.
  void add_children(TreeNode& node, std::span<const Path> paths, size_t depth, Path* room,
                    Path* spare) {
    std::vector<Group> groups = weigh_groups(paths, depth, node.ending);
    if (depth == 0) node.total = total_of(groups, node.ending);
    const auto going_on = static_cast<double>(node.total.period - node.ending.period);
    const double least = std::max(threshold_.period, threshold_.share_of_siblings * going_on);
    gather(paths, groups, least, room);
    for (const Group& group : groups) {
      const std::span<const Path> members(room + group.begin, group.size);
      const size_t end = common_length(members, depth + 1);
      TreeNode& child = node.children.emplace_back();
      child.total = group.weight;
      for (size_t i = depth; i < end; ++i) child.labels.push_back(members[0][i]);
      if (members[0].tallies) child.tallies = sum_history_notes(members, depth, end, labels_);
      child.repeats = repeats_of(members, depth, end);
      add_children(child, members, end, spare + group.begin, room + group.begin);
    }
    std::ranges::sort(node.children, [this](const TreeNode& a, const TreeNode& b) {
      if (a.total.period != b.total.period) return a.total.period > b.total.period;
      return vocabulary_.compare(labels_[a.labels[0]], labels_[b.labels[0]]) < 0;
    });
  }

 private:
  static constexpr u32 kNoGroup = UINT32_MAX;
  // Labels and weights lie all over memory, so they are asked for this many paths ahead.
  static constexpr size_t kLookAhead = 12;

  // The paths that go on with one label.
  struct Group {
    u32 label = 0;
    Weight weight;
    size_t size = 0;
    size_t begin = 0;
  };

  // Also notes each path's group, for gather().
  std::vector<Group> weigh_groups(std::span<const Path> paths, size_t depth, Weight& ending) {
    // All kNoGroup between calls. A report has a tree for each entry, and they share this.
    thread_local std::vector<u32> group_of_label;
    if (group_of_label.size() < labels_.size()) group_of_label.resize(labels_.size(), kNoGroup);
    std::vector<Group> groups;
    group_of_path_.resize(paths.size());
    for (size_t i = 0; i < paths.size(); ++i) {
      const Path& ahead = paths[std::min(i + kLookAhead, paths.size() - 1)];
      if (ahead.length > depth) prefetch(ahead.first + ahead.step * static_cast<i64>(depth));
      prefetch(ahead.weight);
      const Path& path = paths[i];
      if (path.length == depth) {
        ending += *path.weight;
        group_of_path_[i] = kNoGroup;
        continue;
      }
      u32& group = group_of_label[path[depth]];
      if (group == kNoGroup) {
        groups.push_back({path[depth]});
        group = groups.size() - 1;
      }
      groups[group].weight += *path.weight;
      ++groups[group].size;
      group_of_path_[i] = group;
    }
    for (const Group& group : groups) group_of_label[group.label] = kNoGroup;
    return groups;
  }

  static Weight total_of(std::span<const Group> groups, Weight ending) {
    for (const Group& group : groups) ending += group.weight;
    return ending;
  }

  // Keeps the groups of at least `least`, and copies their paths side by side.
  void gather(std::span<const Path> paths, std::vector<Group>& groups, double least, Path* room) {
    size_t end = 0;
    for (Group& group : groups) {
      if (static_cast<double>(group.weight.period) < least) group.size = 0;
      group.begin = end += group.size;
    }
    for (size_t i = 0; i < paths.size() && end > 0; ++i)
      if (const u32 group = group_of_path_[i]; group != kNoGroup && groups[group].size)
        room[--groups[group].begin] = paths[i];
    std::erase_if(groups, [](const Group& group) { return group.size == 0; });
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
  std::vector<u32> group_of_path_;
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

TreeNode build_call_tree(std::span<const Path> paths, const TreeThreshold& threshold,
                         std::span<const Label> labels, const Vocabulary& vocabulary) {
  TreeNode root;
  // Fresh pages for each tree would cost as much as building it.
  thread_local std::vector<Path> buffers;
  if (buffers.size() < 2 * paths.size()) buffers = std::vector<Path>(2 * paths.size());
  TreeBuilder(threshold, labels, vocabulary)
      .add_children(root, paths, 0, buffers.data(), buffers.data() + paths.size());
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

std::vector<profile::BranchTally> sum_history_notes(std::span<const Path> paths, size_t begin,
                                                    size_t end, std::span<const Label> labels) {
  // Paths that agree have passed the same number of branch ends, counted in reading order.
  struct Slot {
    size_t depth;
    size_t ends_before;
  };
  std::vector<Slot> slots;
  size_t ends = 0;
  for (size_t depth = 0; depth < end; ++depth) {
    if (!labels[paths[0][depth]].is_branch_end) continue;
    if (depth >= begin) slots.push_back({depth, ends});
    ++ends;
  }

  std::vector<profile::BranchTally> sums(end - begin);
  std::vector<profile::BranchTally> tallies;
  for (const Path& path : slots.empty() ? std::span<const Path>() : paths) {
    path.tallies->unpack(tallies);
    for (const Slot& slot : slots) {
      const size_t branch = slot.ends_before / 2;
      sums[slot.depth - begin] += tallies[path.step > 0 ? branch : tallies.size() - 1 - branch];
    }
  }
  for (const Slot& slot : slots) {
    profile::BranchTally& sum = sums[slot.depth - begin];
    if (slot.ends_before % 2) sum.removed_loops = sum.timed_iterations = sum.iteration_cycles = 0;
  }
  return sums;
}

}  // namespace bt::analysis
