#pragma once

#include <algorithm>
#include <vector>

#include "process/machine.h"

namespace bt::profile {

// One thread's memory of what it made of addresses, so that a repeat costs one probe. It is a table
// of its own because each probe of a general one misses the processor's cache twice. When it is
// full, it forgets everything.
template <class Value>
class AddressCache {
 public:
  // `variant` stands for whatever else the value depends on. `make` must not use this cache.
  template <class Make>
  Value get(const process::ThreadView& thread, u64 address, u64 variant, const Make& make) {
    const Key key = key_of(thread, address, variant);
    Entry& entry = find(key);
    if (entry.key.spaces != 0) [[likely]]
      return entry.value;
    const Value value = make();
    entry = {key, value};
    if (++used_ > entries_.size() / 2) make_room();
    return value;
  }

 private:
  static constexpr size_t kMostEntries = size_t{1} << 19;

  struct Key {
    u64 address = 0;
    u64 variant = 0;
    u64 spaces = 0;  // never 0 in an entry that is used

    bool operator==(const Key&) const = default;
  };
  struct Entry {
    Key key;
    Value value{};
  };

  static Key key_of(const process::ThreadView& thread, u64 address, u64 variant) {
    return {address, variant, (u64{thread.user.version()} << 32 | thread.kernel.version()) + 1};
  }

  size_t home_of(const Key& key) const {
    const u64 mixed = (key.address + (key.variant + key.spaces * kMix) * kMix + seed_) * kMix;
    return (mixed ^ mixed >> 32) * kMix >> shift_;
  }

  // The key's entry, or the free one where it belongs.
  Entry& find(const Key& key) {
    size_t at = home_of(key);
    while (entries_[at].key != key && entries_[at].key.spaces != 0)
      at = (at + 1) & (entries_.size() - 1);
    return entries_[at];
  }

  void make_room() {
    if (entries_.size() >= kMostEntries) {
      std::ranges::fill(entries_, Entry());
      used_ = 0;
      return;
    }
    const std::vector<Entry> old = std::exchange(entries_, std::vector<Entry>(entries_.size() * 4));
    shift_ -= 2;
    for (const Entry& entry : old)
      if (entry.key.spaces != 0) find(entry.key) = entry;
  }

  static constexpr u64 kMix = 0x9e3779b97f4a7c15;
  // It differs from run to run, so that no recording can be built to make its addresses collide.
  u64 seed_ = reinterpret_cast<std::uintptr_t>(this) * kMix;
  std::vector<Entry> entries_{size_t{1} << 9};
  int shift_ = 64 - 9;
  size_t used_ = 0;
};

}  // namespace bt::profile
