#include "symbols/decompress.h"

#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>

#include <memory>

#include "base/error.h"

namespace bt::symbols {
namespace {

constexpr u64 kMaxDeflateRatio = 1032;  // the format cannot do better
constexpr u64 kMaxXzSize = u64{1} << 30;

MappedMemory room_for(u64 size) {
  if (size > kMaxInflatedSize) fail("a section claims {} bytes, over the limit of 16 GiB", size);
  return MappedMemory::anonymous(size);
}

[[noreturn]] void fail_damaged() { fail("a compressed section is damaged"); }

}  // namespace

MappedMemory inflate_zlib(Bytes compressed, u64 size) {
  if (size / kMaxDeflateRatio > compressed.size()) fail_damaged();
  MappedMemory memory = room_for(size);
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> decompressor(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!decompressor) throw std::bad_alloc();
  if (libdeflate_zlib_decompress(decompressor.get(), compressed.data(), compressed.size(),
                                 memory.writable().data(), size, nullptr) != LIBDEFLATE_SUCCESS)
    fail_damaged();
  return memory;
}

MappedMemory inflate_zstd(Bytes compressed, u64 size) {
  MappedMemory memory = room_for(size);
  if (ZSTD_decompress(memory.writable().data(), size, compressed.data(), compressed.size()) != size)
    fail_damaged();
  return memory;
}

MappedMemory inflate_xz(Bytes compressed) {
  for (u64 room = 16 * compressed.size() + 4096;; room *= 4) {
    MappedMemory memory = MappedMemory::anonymous(std::min(room, kMaxXzSize));
    u64 dictionary_limit = kMaxXzSize;
    size_t read = 0;
    size_t written = 0;
    const lzma_ret result = lzma_stream_buffer_decode(
        &dictionary_limit, 0, nullptr, compressed.data(), &read, compressed.size(),
        memory.writable().data(), &written, memory.bytes().size());
    if (result == LZMA_OK) return memory;
    if (result != LZMA_BUF_ERROR) fail_damaged();
    if (room >= kMaxXzSize) fail("an xz section is larger than the limit of 1 GiB");
  }
}

}  // namespace bt::symbols
