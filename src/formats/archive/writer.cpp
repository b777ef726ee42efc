#include "formats/archive/writer.h"

#include <zstd.h>

#include <algorithm>

#include "base/error.h"
#include "base/parallel.h"
#include "formats/archive/frames.h"

namespace bt::archive {
namespace {

// Keeps even a file of zeros within the limit on expansion that readers apply.
constexpr size_t kMostFold = 500;

std::vector<u8> compress(Bytes bytes) {
  const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(),
                                                                   ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::vector<u8> frames(ZSTD_compressBound(bytes.size()));
  const size_t size =
      ZSTD_compress2(context.get(), frames.data(), frames.size(), bytes.data(), bytes.size());
  if (ZSTD_isError(size)) fail("compressing failed: {}", ZSTD_getErrorName(size));
  frames.resize(size);
  if (size * kMostFold >= bytes.size()) return frames;
  const std::vector<u8> second = compress(bytes.subspan(bytes.size() / 2));
  frames = compress(bytes.first(bytes.size() / 2));
  frames.insert(frames.end(), second.begin(), second.end());
  return frames;
}

}  // namespace

std::string member_name(std::string_view folder, std::string_view path) {
  std::string name(folder);
  while (!path.empty()) {
    const std::string_view part = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(path.size(), part.size() + 1));
    // Not resolved, because a symbolic link may come before it.
    if (!part.empty() && part != ".") name.append("/").append(part == ".." ? "%2e%2e" : part);
  }
  return name;
}

void Writer::add(const std::string& name, Bytes content) {
  if (!names_.insert(name).second) return;
  for (auto [same, end] = by_size_.equal_range(content.size()); same != end; ++same)
    if (std::ranges::equal(same->second.first, content))
      return write_header({name, tar::Type::kLink, 0, same->second.second});
  if (name.size() <= tar::kNameSize) by_size_.emplace(content.size(), std::pair(content, name));
  write_header({name, tar::Type::kFile, content.size()});
  write_frames(content);
  write_padding(content.size());
}

void Writer::finish() { write_frames(std::vector<u8>(2 * tar::kBlockSize)); }

void Writer::write_header(tar::Header header) {
  if (header.name.size() > tar::kNameSize) {
    const size_t size = header.name.size() + 1;
    write_header({"././@LongLink", tar::Type::kLongName, size});
    write_frames(as_bytes({header.name.c_str(), size}));
    write_padding(size);
  }
  header.modified = modified_;
  write_frames(header.block());
}

void Writer::write_padding(u64 size) { write_frames(std::vector<u8>(tar::padded(size) - size)); }

void Writer::write_frames(Bytes bytes) {
  while (!bytes.empty()) {
    const Bytes batch =
        bytes.first(std::min(bytes.size(), 2 * thread_count() * Frames::kFrameSize));
    bytes = bytes.subspan(batch.size());
    std::vector<std::vector<u8>> frames((batch.size() - 1) / Frames::kFrameSize + 1);
    parallel_ranges(batch.size(), Frames::kFrameSize, [&](size_t begin, size_t end) {
      frames[begin / Frames::kFrameSize] = compress(batch.subspan(begin, end - begin));
    });
    for (const std::vector<u8>& frame : frames) {
      out_.write(frame);
      written_ += frame.size();
    }
  }
}

}  // namespace bt::archive
