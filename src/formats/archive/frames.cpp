#include "formats/archive/frames.h"

#include <zstd.h>

#include <algorithm>
#include <atomic>

#include "base/compression.h"
#include "base/parallel.h"

namespace bt::archive {
namespace {

bool inflate(Bytes compressed, std::span<u8> out) {
  if (ZSTD_decompress(out.data(), out.size(), compressed.data(), compressed.size()) == out.size())
    return true;
  std::ranges::fill(out, 0);
  return false;
}

}  // namespace

bool Frames::is_compressed(Bytes start) { return as_text(start).starts_with("\x28\xb5\x2f\xfd"); }

Frames::Frames(std::shared_ptr<const MappedMemory> file) : file_(std::move(file)) {
  if (!is_compressed(file_->bytes())) {
    size_ = file_->bytes().size();
    return;
  }
  for (Bytes rest = file_->bytes(); is_compressed(rest);) {
    const size_t length = ZSTD_findFrameCompressedSize(rest.data(), rest.size());
    if (ZSTD_isError(length)) break;
    const u64 size = ZSTD_getFrameContentSize(rest.data(), length);
    if (size > kFrameSize) {
      if (!frames_.empty()) break;
      fail("it was not compressed by `backtrail archive`; unpack it first, with `zstd -d`");
    }
    if (size > 0) frames_.push_back({size_, size, rest.first(length)});
    size_ += size;
    rest = rest.subspan(length);
  }
  check_expansion(file_->bytes().size(), size_);
}

bool Frames::read_part(const Frame& frame, u64 offset, std::span<u8> out) const {
  if (std::exchange(kept_frame_, &frame) != &frame &&
      !inflate(frame.compressed, kept_.emplace(frame.size)))
    kept_.reset();
  const u64 begin = std::max(offset, frame.start);
  const u64 end = std::min(offset + out.size(), frame.start + frame.size);
  const std::span<u8> part = out.subspan(begin - offset, end - begin);
  if (kept_)
    std::copy_n(kept_->data() + (begin - frame.start), part.size(), part.begin());
  else
    std::ranges::fill(part, 0);
  return kept_.has_value();
}

bool Frames::read(u64 offset, std::span<u8> out) const {
  if (out.empty()) return true;
  if (frames_.empty()) {
    std::ranges::copy(file_->bytes().subspan(offset, out.size()), out.begin());
    return true;
  }
  std::span<const Frame> wanted(
      std::ranges::upper_bound(frames_, offset, {}, &Frame::start) - 1,
      std::ranges::lower_bound(frames_, offset + out.size(), {}, &Frame::start));
  std::atomic<bool> is_whole = true;
  if (wanted.front().start < offset) {
    is_whole = read_part(wanted.front(), offset, out);
    wanted = wanted.subspan(1);
  }
  if (!wanted.empty() && wanted.back().start + wanted.back().size > offset + out.size()) {
    if (!read_part(wanted.back(), offset, out)) is_whole = false;
    wanted = wanted.first(wanted.size() - 1);
  }
  const auto read_whole = [&](size_t i) {
    if (!inflate(wanted[i].compressed, out.subspan(wanted[i].start - offset, wanted[i].size)))
      is_whole = false;
  };
  if (wanted.size() == 1) read_whole(0);
  if (wanted.size() > 1) parallel_for(wanted.size(), read_whole);
  return is_whole;
}

}  // namespace bt::archive
