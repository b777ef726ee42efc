#include "analysis/flame/flame_tree.h"

#include <queue>

namespace bt::flame {
namespace {

using analysis::StackSum;
using Rows = std::span<const analysis::SpelledStacks::Row* const>;

// Sorted stacks that share their first names are a run of rows, so a box is a run on each side.
struct Run {
  size_t begin = 0;
  size_t end = 0;
};

struct Candidate {
  Box box;
  std::array<Run, 2> runs;

  bool operator<(const Candidate& other) const {
    return std::tuple(box.width(), other.box.start, other.box.depth) <
           std::tuple(other.box.width(), box.start, box.depth);
  }
};

class Side {
 public:
  Side() = default;
  explicit Side(Rows rows) : rows_(rows) {
    for (const auto* row : rows) sums_.push_back(StackSum(sums_.back()) += row->value);
  }

  Run all() const { return {0, rows_.size()}; }
  StackSum sum(Run run) const {
    const StackSum& before = sums_[run.begin];
    const StackSum& after = sums_[run.end];
    return {
        {after.weight.samples - before.weight.samples, after.weight.period - before.weight.period},
        after.variance - before.variance};
  }
  // Takes the stack that ends at `depth` off the run, if there is one.
  Run take_ending(Run& run, size_t depth) const {
    const bool ends = run.begin < run.end && rows_[run.begin]->sequence.size() == depth;
    return {std::exchange(run.begin, run.begin + ends), run.begin};
  }
  u32 next_name(Run run, size_t depth) const {
    return run.begin < run.end ? rows_[run.begin]->sequence[depth] : Box::kRoot;
  }
  Run take_named(Run& run, size_t depth, u32 name) const {
    const auto end = std::partition_point(rows_.begin() + run.begin, rows_.begin() + run.end,
                                          [&](auto* row) { return row->sequence[depth] <= name; });
    return {std::exchange(run.begin, end - rows_.begin()), run.begin};
  }

 private:
  Rows rows_;
  std::vector<StackSum> sums_{1};  // of the rows before each
};

}  // namespace

// Grows the tree from its widest box on, so the cost follows what is kept.
FlameTree build_flame_tree(std::span<const analysis::SpelledStacks* const> stacks,
                           size_t most_boxes) {
  std::array<Side, 2> sides;
  for (size_t side = 0; side < stacks.size(); ++side) sides[side] = Side(stacks[side]->rows());
  std::priority_queue<Candidate> waiting;
  const auto offer = [&](Box box, std::array<Run, 2> runs) {
    for (const size_t side : {0, 1}) {
      box.totals[side] = sides[side].sum(runs[side]);
      box.selves[side] = sides[side].sum(sides[side].take_ending(runs[side], box.depth));
    }
    if (box.width() > 0 || box.depth == 0) waiting.push({box, runs});
    return box.width();
  };
  offer({}, {sides[0].all(), sides[1].all()});

  FlameTree tree;
  while (!waiting.empty() && tree.boxes.size() < most_boxes) {
    auto [box, runs] = waiting.top();
    waiting.pop();
    tree.boxes.push_back(box);
    for (u64 start = box.start;;) {
      const u32 name =
          std::min(sides[0].next_name(runs[0], box.depth), sides[1].next_name(runs[1], box.depth));
      if (name == Box::kRoot) break;
      start += offer({name, box.depth + 1, start}, {sides[0].take_named(runs[0], box.depth, name),
                                                    sides[1].take_named(runs[1], box.depth, name)});
    }
  }
  if (!waiting.empty()) {
    // Boxes of one width are all there or all left out.
    tree.least_width = waiting.top().box.width() + 1;
    while (tree.boxes.size() > 1 && tree.boxes.back().width() < tree.least_width)
      tree.boxes.pop_back();
  }
  std::ranges::sort(tree.boxes, {}, [](const Box& box) { return std::pair(box.start, box.depth); });
  return tree;
}

}  // namespace bt::flame
