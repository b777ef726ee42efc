#pragma once

#include "profile/profile.h"

// A profile's numbers depend on timing. What is written out is spelled in ranks, which do not.
namespace bt::analysis {

// For each index below `count`, the position of its key among the distinct keys, in their order.
struct Ranking {
  std::vector<u32> rank_of;
  std::vector<u32> examples;  // by rank: an index that has it

  template <class KeyOf>
  static Ranking of(size_t count, const KeyOf& key_of) {
    std::vector<std::pair<decltype(key_of(0)), u32>> keys;
    keys.reserve(count);
    for (u32 i = 0; i < count; ++i) keys.emplace_back(key_of(i), i);
    std::sort(keys.begin(), keys.end());
    Ranking ranking{std::vector<u32>(count)};
    for (size_t i = 0; i < count; ++i) {
      if (i == 0 || keys[i].first != keys[i - 1].first) ranking.examples.push_back(keys[i].second);
      ranking.rank_of[keys[i].second] = ranking.examples.size() - 1;
    }
    return ranking;
  }
};

// By object, then by offset.
Ranking rank_locations(const profile::Profile& profile);
// By input, process, thread, name and event. Contexts that differ only in time share a rank.
Ranking rank_contexts(const profile::Profile& profile);

struct StackSum {
  profile::Weight weight;
  // The variance that sampling gives the period: the sum of the squares of the samples' periods.
  // Whole numbers add up to the same in any order.
  __uint128_t variance = 0;

  static StackSum of(const profile::Weight& weight) {
    return {weight, __uint128_t{weight.period} * weight.period / weight.samples};
  }
  StackSum& operator+=(const StackSum& other) {
    weight += other.weight;
    variance += other.variance;
    return *this;
  }
};

// Stacks that are spelled alike, merged, in the order of their spelling.
class SpelledStacks {
 public:
  using Row = SequenceTable<StackSum>::Row;
  // Appends a stack's words. Any thread may call it.
  using Speller = std::function<void(const profile::Stack&, std::vector<u32>&)>;

  SpelledStacks(std::span<const profile::Stack> stacks, const Speller& spell);

  std::span<const Row* const> rows() const { return rows_; }

 private:
  SequenceTable<StackSum> table_;
  std::vector<const Row*> rows_;
};

}  // namespace bt::analysis
