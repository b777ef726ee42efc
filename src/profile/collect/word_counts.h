#pragma once

#include <array>
#include <bit>
#include <vector>

#include "base/types.h"

namespace bt::profile {

// Counts keys of a few words. It is probed for each branch of a trace, where a general hash table
// takes three times as long.
template <size_t kWords>
class WordCounts {
 public:
  using Key = std::array<u64, kWords>;

  [[gnu::always_inline]] void add(const Key& key) {
    if (2 * size_ >= entries_.size()) [[unlikely]]
      grow();
    Entry& entry = slot_of(key);
    if (entry.count++) [[likely]]
      return;
    entry.key = key;
    ++size_;
  }

  size_t size() const { return size_; }

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const Entry& entry : entries_)
      if (entry.count) visit(entry.key, entry.count);
  }

 private:
  struct Entry {
    Key key;
    u64 count;
  };

  [[gnu::always_inline]] Entry& slot_of(const Key& key) {
    u64 hash = 0;
#pragma GCC unroll 4
    for (const u64 word : key) hash = (std::rotl(hash, 32) ^ word) * 0x9e3779b97f4a7c15;
    for (size_t at = hash >> shift_;; at = (at + 1) & ~u64{0} >> shift_) {
      Entry& entry = entries_[at];
      u64 difference = 0;
#pragma GCC unroll 4
      for (size_t i = 0; i < kWords; ++i) difference |= entry.key[i] ^ key[i];
      if (!difference || !entry.count) return entry;
    }
  }

  [[gnu::noinline]] void grow() {
    std::vector<Entry> old(std::max<size_t>(4 * entries_.size(), 16));
    old.swap(entries_);
    shift_ = std::countl_zero(entries_.size() - 1);
    for (const Entry& entry : old)
      if (entry.count) slot_of(entry.key) = entry;
  }

  std::vector<Entry> entries_;
  size_t size_ = 0;
  int shift_ = 0;
};

}  // namespace bt::profile
