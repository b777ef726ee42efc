#pragma once

#include <string>

#include "base/error.h"
#include "base/types.h"

namespace bt {

std::string gzipped(std::string_view bytes);

// Refuses a decompression bomb. Real recordings and debug sections shrink a hundredfold at most.
inline void check_expansion(u64 compressed, u64 inflated) {
  constexpr u64 kAlwaysAllowed = u64{256} << 20;
  constexpr u64 kMostFold = 1000;
  if (inflated > kAlwaysAllowed && inflated / kMostFold > compressed)
    fail("{} compressed bytes expand to {}, over the limit of {}-fold", compressed, inflated,
         kMostFold);
}

}  // namespace bt
