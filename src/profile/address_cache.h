#pragma once

#include <vector>

#include "process/machine.h"

namespace bt::profile {

// One thread's memory of what it made of recent addresses, so that a repeat costs one probe.
// An entry simply replaces the one that it collides with.
template <class Value>
class AddressCache {
 public:
  // `variant` stands for whatever else the value depends on.
  template <class Make>
  Value get(const process::ThreadView& thread, u64 address, u64 variant, const Make& make) {
    constexpr u64 kMix = 0x9e3779b97f4a7c15;
    const u64 spaces = (u64{thread.user.version()} << 32 | thread.kernel.version()) + 1;
    const u64 hash = (address + (variant + spaces) * kMix) * kMix;
    Entry& entry = entries_[hash >> shift_];
    if (entry.address == address && entry.variant == variant && entry.spaces == spaces) [[likely]]
      return entry.value;
    const Value value = make();
    entry = {address, variant, spaces, value};
    // Small recordings never pay for a large table.
    if (++misses_ > entries_.size() / 2 && entries_.size() < kMostEntries) {
      entries_.assign(entries_.size() * 8, {});
      shift_ -= 3;
    }
    return value;
  }

 private:
  static constexpr size_t kMostEntries = size_t{1} << 17;
  struct Entry {
    u64 address = 0;
    u64 variant = 0;
    u64 spaces = 0;
    Value value{};
  };

  std::vector<Entry> entries_{size_t{1} << 11};
  int shift_ = 64 - 11;
  size_t misses_ = 0;
};

}  // namespace bt::profile
