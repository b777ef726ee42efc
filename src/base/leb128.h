#pragma once

#include "base/types.h"

namespace bt {

// Writes what ByteReader::uleb() reads, in at most ten bytes. Returns the position after them.
template <class Out>
Out write_uleb(Out out, u64 value) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<u8>(value | 0x80);
  *out++ = static_cast<u8>(value);
  return out;
}

}  // namespace bt
