#pragma once

#include <memory_resource>
#include <vector>

#include "base/file.h"

namespace bt {

// Blocks for an arena that is read in random order: in large pages, finding an address costs the
// processor far less. All go at the end.
class LargePages final : public std::pmr::memory_resource {
 private:
  void* do_allocate(size_t size, size_t) override {
    return blocks_.emplace_back(MappedMemory::anonymous(size)).writable().data();
  }
  void do_deallocate(void*, size_t, size_t) override {}
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::vector<MappedMemory> blocks_;
};

inline constexpr unsigned kCacheLine = 64;

// Starts to fetch memory into the processor's cache.
inline void prefetch(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");  // else GCC finds that a function which only prefetches has no effect
}

}  // namespace bt
