#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <atomic>
#include <deque>
#include <mutex>
#include <string>
#include <vector>

#include "base/types.h"

namespace bt {

// Gives equal values one small number, from any thread. The numbers depend on timing, so they
// must never decide an order that a user sees.
template <class T>
class Interner {
 public:
  template <class Key>
  u32 intern(const Key& value) {
    Shard& shard = shards_[typename Map::hasher()(value) >> 32 & (kShards - 1)];
    const std::scoped_lock lock(shard.mutex);
    const auto [entry, is_new] = shard.numbers.try_emplace(value);
    if (is_new) entry->second = count_++;
    return entry->second;
  }

  // The values, by number. Leaves the interner empty.
  std::vector<T> take() {
    std::vector<T> values(count_.exchange(0));
    for (Shard& shard : shards_)
      for (const auto& [value, number] : std::exchange(shard.numbers, {})) values[number] = value;
    return values;
  }

 private:
  static constexpr size_t kShards = 64;
  using Map = absl::flat_hash_map<T, u32>;
  struct alignas(64) Shard {
    std::mutex mutex;
    Map numbers;
  };

  std::array<Shard, kShards> shards_;
  std::atomic<u32> count_ = 0;
};

// Declares equality and a hash over the listed members.
#define BT_COMPARED_BY(Type, ...)                                                   \
  auto members() const { return std::tie(__VA_ARGS__); }                            \
  bool operator==(const Type& other) const { return members() == other.members(); } \
  template <class H>                                                                \
  friend H AbslHashValue(H state, const Type& value) {                              \
    return H::combine(std::move(state), value.members());                           \
  }

// Numbers texts in the order of their first use.
class StringTable {
 public:
  u32 operator()(std::string_view text) {
    const auto found = numbers_.find(text);
    if (found != numbers_.end()) return found->second;
    return numbers_.emplace(texts_.emplace_back(text), numbers_.size()).first->second;
  }
  const std::deque<std::string>& texts() const { return texts_; }

 private:
  std::deque<std::string> texts_;
  absl::flat_hash_map<std::string_view, u32> numbers_;
};

}  // namespace bt
