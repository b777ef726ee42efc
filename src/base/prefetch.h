#pragma once

namespace bt {

inline constexpr unsigned kCacheLine = 64;

// Starts to fetch memory into the processor's cache.
inline void prefetch(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");  // else GCC finds that a function which only prefetches has no effect
}

}  // namespace bt
