#include "profile/collect/address_cache.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "binary/symbols/object.h"

namespace bt::profile {
namespace {

using process::Mapping;

u32 offset_in(const Mapping* mapping, u64 address) {
  return mapping ? mapping->offset_of(address) : 0;
}

class AddressCacheTest : public testing::Test {
 protected:
  void map(process::AddressSpace& space, u64 start, u64 end, u64 offset) {
    space = space.with({start, end, offset, &object_}, arena_);
  }

  symbols::Search search_;
  symbols::Object object_{0, {}, search_, nullptr};
  process::AddressSpace::Arena arena_;
};

TEST_F(AddressCacheTest, AgreesWithLookingUpWhileProcessesRemapAndFork) {
  constexpr u64 kSize = 400;
  std::mt19937_64 random(testing::UnitTest::GetInstance()->random_seed());
  std::array<process::ThreadView, 3> threads;
  AddressCache<u32> addresses;
  EdgeCache edges;
  for (int step = 0; step < 200'000; ++step) {
    process::ThreadView& thread = threads[random() % threads.size()];
    const u64 from = random() % kSize;
    const u64 to = random() % 5 * 80;
    if (step % 100 == 0) map(thread.user, from, from + random() % 50, 1 + random() % 1000);
    if (step % 700 == 0) map(thread.kernel, from, from + random() % 50, 1 + random() % 1000);
    if (step % 900 == 0) thread.user = threads[0].user;
    const auto offset = [&](u64 at) { return offset_in(thread.find_anywhere(at), at); };
    const u32 variant = random() % 2;
    ASSERT_EQ(addresses.get(
                  thread, from, variant, [&] { return thread.find_anywhere(from); },
                  [&](const Mapping* mapping) { return 2 * offset_in(mapping, from) + variant; }),
              2 * offset(from) + variant);
    const auto both = [&] { return offset(from) << 16 | offset(to); };
    ASSERT_EQ(edges.get(thread, from, to, both), both());
  }
}

TEST_F(AddressCacheTest, MakesAValueOnceWhileItsMappingLasts) {
  process::ThreadView thread;
  AddressCache<u32> cache;
  u32 made = 0;
  const auto get = [&] {
    return cache.get(
        thread, 10, 0, [&] { return thread.user.find(10); },
        [&](const Mapping*) { return ++made; });
  };
  map(thread.user, 0, 100, 0);
  EXPECT_EQ(get(), 1);
  map(thread.user, 50, 200, 0);
  EXPECT_EQ(get(), 1);
  map(thread.user, 0, 20, 0);
  EXPECT_EQ(get(), 2);
}

TEST_F(AddressCacheTest, StaysRightPastItsLargestSize) {
  const process::ThreadView thread;
  EdgeCache cache;
  for (int round = 0; round < 2; ++round)
    for (u32 i = 0; i < 600'000; ++i) ASSERT_EQ(cache.get(thread, i, 7, [i] { return i; }), i);
}

}  // namespace
}  // namespace bt::profile
