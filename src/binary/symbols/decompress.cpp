#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <memory>

#include "base/compression.h"
#include "binary/symbols/elf_file.h"

namespace bt::symbols {
namespace {

constexpr u64 kMaxDeflateRatio = 1032;  // the format cannot do better
constexpr u64 kMaxFileSize = u64{1} << 30;
constexpr std::string_view kXzMagic =
    "\xfd"
    "7zXZ";
constexpr std::string_view kZstdMagic = "\x28\xb5\x2f\xfd";
constexpr std::string_view kGzipMagic = "\x1f\x8b";

MappedMemory room_for(Bytes compressed, u64 size) {
  if (size > kMaxInflatedSize) fail("a section claims {} bytes, over the limit of 16 GiB", size);
  check_expansion(compressed.size(), size);
  return MappedMemory::anonymous(size);
}

auto make_decompressor() {
  std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> decompressor(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!decompressor) throw std::bad_alloc();
  return decompressor;
}

[[noreturn]] void fail_damaged() { fail("compressed data is damaged"); }

// The size; nothing if `out` is too small.
std::optional<size_t> try_inflate(Bytes file, std::span<u8> out) {
  size_t size = 0;
  if (as_text(file).starts_with(kZstdMagic)) {
    size = ZSTD_decompress(out.data(), out.size(), file.data(), file.size());
    if (!ZSTD_isError(size)) return size;
    if (ZSTD_getErrorCode(size) != ZSTD_error_dstSize_tooSmall) fail_damaged();
  } else if (as_text(file).starts_with(kGzipMagic)) {
    const libdeflate_result result = libdeflate_gzip_decompress(
        make_decompressor().get(), file.data(), file.size(), out.data(), out.size(), &size);
    if (result == LIBDEFLATE_SUCCESS) return size;
    if (result != LIBDEFLATE_INSUFFICIENT_SPACE) fail_damaged();
  } else {
    u64 dictionary_limit = kMaxFileSize / 4;
    size_t read = 0;
    const lzma_ret result =
        lzma_stream_buffer_decode(&dictionary_limit, 0, nullptr, file.data(), &read, file.size(),
                                  out.data(), &size, out.size());
    if (result == LZMA_OK) return size;
    if (result != LZMA_BUF_ERROR) fail_damaged();
  }
  return std::nullopt;
}

}  // namespace

MappedMemory inflate_zlib(Bytes compressed, u64 size) {
  if (size / kMaxDeflateRatio > compressed.size()) fail_damaged();
  MappedMemory memory = room_for(compressed, size);
  if (libdeflate_zlib_decompress(make_decompressor().get(), compressed.data(), compressed.size(),
                                 memory.writable().data(), size, nullptr) != LIBDEFLATE_SUCCESS)
    fail_damaged();
  return memory;
}

MappedMemory inflate_zstd(Bytes compressed, u64 size) {
  MappedMemory memory = room_for(compressed, size);
  if (ZSTD_decompress(memory.writable().data(), size, compressed.data(), compressed.size()) != size)
    fail_damaged();
  return memory;
}

bool is_compressed_file(Bytes file) {
  const std::string_view start = as_text(file);
  return start.starts_with(kXzMagic) || start.starts_with(kZstdMagic) ||
         start.starts_with(kGzipMagic);
}

MappedMemory inflate_file(Bytes file) {
  for (u64 room = 8 * file.size() + 4096;; room *= 4) {
    MappedMemory memory = room_for(file, std::min(room, kMaxFileSize));
    if (const auto size = try_inflate(file, memory.writable()))
      return MappedMemory::copy_of(memory.bytes().first(*size));
    if (room >= kMaxFileSize) fail("it unpacks to more than the limit of 1 GiB");
  }
}

}  // namespace bt::symbols
