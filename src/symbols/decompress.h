#pragma once

#include "base/file.h"

// These throw Error when the data is damaged, or would be larger than kMaxInflatedSize.
namespace bt::symbols {

inline constexpr u64 kMaxInflatedSize = u64{16} << 30;

MappedMemory inflate_zlib(Bytes compressed, u64 size);
MappedMemory inflate_zstd(Bytes compressed, u64 size);
// For MiniDebugInfo, which does not state its size. The limit is 1 GiB.
MappedMemory inflate_xz(Bytes compressed);

}  // namespace bt::symbols
