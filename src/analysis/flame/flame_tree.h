#pragma once

#include <array>

#include "analysis/flame/flame_stacks.h"

namespace bt::flame {

// A box of a flame graph. Its figures are kept for two sides, which a comparison needs.
struct Box {
  static constexpr u32 kRoot = UINT32_MAX;

  u32 name = kRoot;
  u32 depth = 0;
  u64 start = 0;  // the period to its left
  std::array<analysis::StackSum, 2> totals;
  std::array<analysis::StackSum, 2> selves;

  u64 width() const { return totals[0].weight.period + totals[1].weight.period; }
};

struct FlameTree {
  std::vector<Box> boxes;  // each before those above it; the first is the root
  u64 least_width = 0;     // narrower boxes were left out; 0 if none was
};

// The widest `most_boxes` boxes, or fewer, of one or two sides' stacks.
FlameTree build_flame_tree(std::span<const analysis::SpelledStacks* const> stacks,
                           size_t most_boxes);

}  // namespace bt::flame
