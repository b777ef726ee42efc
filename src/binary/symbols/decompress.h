#pragma once

#include "base/file.h"

// These throw Error when the data is damaged, would be larger than kMaxInflatedSize, or fails
// check_expansion().
namespace bt::symbols {

inline constexpr u64 kMaxInflatedSize = u64{16} << 30;

MappedMemory inflate_zlib(Bytes compressed, u64 size);
MappedMemory inflate_zstd(Bytes compressed, u64 size);

bool is_compressed_file(Bytes file);
// An xz, zstd or gzip file, such as MiniDebugInfo or a kernel module. The limit is 1 GiB.
MappedMemory inflate_file(Bytes file);

}  // namespace bt::symbols
