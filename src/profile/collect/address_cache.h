#pragma once

#include <algorithm>
#include <type_traits>

#include "base/fast_memory.h"
#include "base/file.h"
#include "replay/process/machine.h"

namespace bt::profile {

// One thread's memory of what it made of addresses, so that a repeat costs one probe. It is a table
// of its own because each probe of a general one misses the processor's cache twice. When it is
// full, it forgets everything.
//
// An entry holds for as long as the mappings that it was made from: most of them outlive thousands
// of changes to their address space, and the kernel's serve all processes.
template <class Value, class Word>
class MappingBoundCache {
  static_assert(std::is_trivially_copyable_v<Value>);

 public:
  MappingBoundCache() { allocate(kFewestEntries); }

  void clear() {
    std::ranges::fill(entries_, Entry());
    used_ = 0;
  }

 protected:
  struct Entry {
    u64 address = 0;
    u64 spaces = 0;  // where it was last found to hold; 0 in a free entry
    Word variant = 0;
    Word mappings = 0;  // their serial numbers
    Value value{};
  };

  static u32 serial_of(const process::Mapping* mapping) { return mapping ? mapping->serial : 0; }

  template <class Serials, class Make>
  Value look_up(const process::ThreadView& thread, u64 address, Word variant,
                const Serials& serials, const Make& make) {
    const u64 spaces = (u64{thread.user.version()} << 32 | thread.kernel.version()) + 1;
    Entry& entry = find(address, variant);
    if (entry.spaces == spaces) [[likely]]
      return entry.value;
    const Word mappings = serials();
    const bool is_new = entry.spaces == 0;
    const Value value = is_new || entry.mappings != mappings ? make() : entry.value;
    entry = {address, spaces, variant, mappings, value};
    if (is_new && ++used_ > entries_.size() / 2) make_room();
    return value;
  }

  // An address has few variants, unless the variant is a second address.
  Entry& home_of(u64 address, Word variant) {
    const u64 mixed = (address + (sizeof(Word) == 8 ? variant * kMix : 0) + seed_) * kMix;
    return entries_[(mixed ^ mixed >> 32) * kMix >> shift_];
  }

 private:
  static constexpr size_t kFewestEntries = size_t{1} << 9;
  static constexpr size_t kMostEntries = size_t{1} << 19;
  static constexpr u64 kMix = 0x9e3779b97f4a7c15;

  // The key's entry, or the free one where it belongs.
  Entry& find(u64 address, Word variant) {
    Entry* entry = &home_of(address, variant);
    while ((entry->address != address || entry->variant != variant) && entry->spaces != 0)
      entry = entry == &entries_.back() ? entries_.data() : entry + 1;
    return *entry;
  }

  // Returns the memory of the entries that were there before.
  MappedMemory allocate(size_t count) {
    MappedMemory zeros = MappedMemory::anonymous(count * sizeof(Entry));
    entries_ = {reinterpret_cast<Entry*>(zeros.writable().data()), count};
    shift_ = std::countl_zero(count) + 1;
    return std::exchange(memory_, std::move(zeros));
  }

  void make_room() {
    if (entries_.size() >= kMostEntries) return clear();
    const std::span<const Entry> old = entries_;
    const MappedMemory old_memory = allocate(std::min(kMostEntries, old.size() * 4));
    for (const Entry& entry : old)
      if (entry.spaces != 0) find(entry.address, entry.variant) = entry;
  }

  // It differs from run to run, so that no recording can be built to make its addresses collide.
  u64 seed_ = reinterpret_cast<std::uintptr_t>(this) * kMix;
  MappedMemory memory_;
  std::span<Entry> entries_;
  int shift_ = 0;
  size_t used_ = 0;
};

template <class Value>
class AddressCache : public MappingBoundCache<Value, u32> {
 public:
  // `find()` gives the address's mapping, or null, and `variant` stands for whatever else
  // `make(mapping)` depends on. `make` must not use this cache.
  template <class Find, class Make>
  Value get(const process::ThreadView& thread, u64 address, u32 variant, const Find& find,
            const Make& make) {
    const process::Mapping* mapping = nullptr;
    return this->look_up(
        thread, address, variant, [&] { return this->serial_of(mapping = find()); },
        [&] { return make(mapping); });
  }

  // Announces a get() that is soon to come.
  void expect(u64 address) { prefetch(&this->home_of(address, 0)); }
};

// The numbers of branches.
class EdgeCache : MappingBoundCache<u32, u64> {
 public:
  template <class Make>
  u32 get(const process::ThreadView& thread, u64 from, u64 to, const Make& make) {
    const auto serials = [&] {
      return u64{serial_of(thread.find_anywhere(from))} << 32 | serial_of(thread.find_anywhere(to));
    };
    return look_up(thread, from, to, serials, make);
  }
};

}  // namespace bt::profile
