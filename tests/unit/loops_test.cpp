#include "profile/loops.h"

#include <gtest/gtest.h>

#include <random>

namespace bt::profile {
namespace {

using History = std::vector<u32>;

struct Removal {
  explicit Removal(History history) : branches(std::move(history)) {
    tallies.assign(branches.size(), BranchTally{.executions = 1, .timed = 1, .cycles = 2});
    remove_loops(branches, tallies, &steps);
  }

  History branches;
  std::vector<BranchTally> tallies;
  std::vector<LoopRemoval> steps;
};

// Loops within loops, over so few branches that unintended repetitions arise too.
void add_random_code(std::mt19937& random, int depth, History& history) {
  for (size_t parts = 1 + random() % 3; parts > 0; --parts) {
    History body = {static_cast<u32>(random() % 4)};
    if (depth > 0) add_random_code(random, depth - 1, body);
    for (size_t trips = 1 + random() % 3; trips > 0; --trips)
      history.insert(history.end(), body.begin(), body.end());
  }
}

bool has_repetition(std::span<const u32> history) {
  for (size_t length = 1; 2 * length <= history.size(); ++length)
    for (size_t start = 0; start + 2 * length <= history.size(); ++start)
      if (std::ranges::equal(history.subspan(start, length),
                             history.subspan(start + length, length)))
        return true;
  return false;
}

TEST(Loops, NestedLoopsWithUnequalTripsLeaveOneCopy) {
  const Removal removal({9, 1, 2, 2, 2, 1, 2, 1, 2, 2, 8});
  EXPECT_EQ(removal.branches, History({9, 1, 2, 8}));
  EXPECT_EQ(removal.tallies[1].removed_loops, 2U);
  EXPECT_EQ(removal.tallies[2].removed_loops, 3U);
  EXPECT_EQ(removal.tallies[2].executions, 6U);
  EXPECT_EQ(removal.tallies[1].cycles_per_iteration(), 6.0);
}

TEST(Loops, PuttingTheRepetitionsBackGivesTheHistory) {
  for (u32 seed = 0; seed < 500; ++seed) {
    std::mt19937 random(seed);
    History original;
    add_random_code(random, 2, original);
    const Removal removal(original);
    ASSERT_FALSE(has_repetition(removal.branches)) << seed;

    History restored = removal.branches;
    u64 removed = 0;
    for (auto step = removal.steps.rbegin(); step != removal.steps.rend(); ++step) {
      const auto start = restored.begin() + step->position;
      const History body(start, start + step->length);
      for (size_t copy = 0; copy < step->removed; ++copy)
        restored.insert(restored.begin() + step->position, body.begin(), body.end());
      removed += step->removed;
    }
    ASSERT_EQ(restored, original) << seed;

    BranchTally sum;
    for (const BranchTally& tally : removal.tallies) sum += tally;
    EXPECT_EQ(sum.executions, original.size()) << seed;
    EXPECT_EQ(sum.removed_loops, removed) << seed;
  }
}

}  // namespace
}  // namespace bt::profile
