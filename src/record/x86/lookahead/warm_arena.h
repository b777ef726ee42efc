#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory_resource>

#include "base/file.h"

namespace bt::record {

// Memory for what a look-ahead touches. It starts with cold caches while the program waits, so page
// faults and TLB misses count: the pages are huge where possible, and the first `warm_size` bytes
// are there from the start. Past `size`, the heap takes over.
class WarmArena {
 public:
  WarmArena(size_t size, size_t warm_size)
      : pages_(MappedMemory::anonymous(size)), resource_(pages_.writable().data(), size) {
    constexpr size_t kSmallestPage = 4096;
    for (size_t at = 0; at < warm_size; at += kSmallestPage) pages_.writable()[at] = 0;
  }

  std::pmr::memory_resource* resource() { return &resource_; }
  // Not initialized.
  template <class T>
  T* allocate(size_t count) {
    return static_cast<T*>(resource_.allocate(count * sizeof(T), alignof(T)));
  }
  void release() { resource_.release(); }

 private:
  MappedMemory pages_;
  std::pmr::monotonic_buffer_resource resource_;
};

// A hash map with its table in such an arena.
template <class Key, class Value>
using ArenaMap = absl::flat_hash_map<Key, Value, typename absl::flat_hash_map<Key, Value>::hasher,
                                     typename absl::flat_hash_map<Key, Value>::key_equal,
                                     std::pmr::polymorphic_allocator<std::pair<const Key, Value>>>;

}  // namespace bt::record
