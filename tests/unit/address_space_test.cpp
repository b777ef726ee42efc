#include "replay/process/address_space.h"

#include <gtest/gtest.h>

#include <array>
#include <optional>
#include <random>

#include "base/range_map.h"
#include "binary/symbols/object.h"

namespace bt::process {
namespace {

constexpr u64 kSize = 200;

TEST(AddressSpace, EveryPastMomentAgreesWithAnArrayOfOffsets) {
  const symbols::Search search;
  const symbols::Object object(0, {}, search, nullptr);
  using Model = std::array<std::optional<u64>, kSize>;
  std::vector<std::pair<AddressSpace, Model>> moments(1);
  AddressSpace::Arena arena;
  std::mt19937 random(moments.size());
  for (int step = 0; step < 300; ++step) {
    auto [space, model] = moments[random() % 4 ? moments.size() - 1 : random() % moments.size()];
    const u64 start = random() % kSize;
    const Mapping mapping{start, std::min(kSize, start + random() % 30), random() % 1000,
                          random() % 5 ? &object : nullptr};
    for (u64 at = mapping.start; at < mapping.end; ++at)
      model[at] = mapping.object ? std::optional(mapping.offset + at - start) : std::nullopt;
    moments.emplace_back(space.with(mapping, arena), model);
  }
  for (const auto& [space, model] : moments) {
    for (u64 at = 0; at < kSize; ++at) {
      const Mapping* found = space.find(at);
      ASSERT_EQ(found ? std::optional(found->offset_of(at)) : std::nullopt, model[at]);
    }
  }
}

TEST(RangeMap, TheHighestNumberWinsWhereRangesOverlap) {
  for (u32 seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    std::vector<u32> model(kSize, RangeMap::kNone);
    std::vector<RangeMap::Range> ranges;
    for (u32 value = 0; value < seed; ++value) {
      const u64 start = random() % kSize;
      ranges.push_back({start, std::min(kSize, start + random() % 30), value});
      std::fill(model.begin() + start, model.begin() + ranges.back().end, value);
    }
    std::ranges::shuffle(ranges, random);
    const RangeMap map(ranges);
    for (u64 at = 0; at < kSize; ++at) ASSERT_EQ(map.find(at), model[at]) << seed;
  }
}

}  // namespace
}  // namespace bt::process
