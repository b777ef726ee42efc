#include "formats/perfdata/byte_stream.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <cerrno>

#include "base/compression.h"
#include "base/error.h"

namespace bt::perfdata {
namespace {

constexpr size_t kChunkSize = size_t{1} << 20;
constexpr size_t kMappedChunkSize = size_t{4} << 20;

class HeapChunk final : public Chunk {
 public:
  explicit HeapChunk(size_t size)
      : data_(std::make_unique_for_overwrite<u8[]>(size)), size_(size) {}
  std::span<u8> space() { return {data_.get(), size_}; }
  bool on_heap() const override { return true; }

 private:
  std::unique_ptr<u8[]> data_;
  size_t size_;
};

class MappedChunk final : public Chunk {
 public:
  MappedChunk(std::shared_ptr<const MappedMemory> file, Bytes part)
      : file_(std::move(file)), part_(part) {}
  ~MappedChunk() override { file_->release(part_); }

 private:
  std::shared_ptr<const MappedMemory> file_;
  Bytes part_;
};

class MappedStream final : public ByteStream {
 public:
  MappedStream(std::shared_ptr<const MappedMemory> file, Bytes part)
      : file_(std::move(file)), part_(part) {}

 private:
  void refill(size_t count) override {
    const Bytes rest = part_.subspan(consumed());
    if (rest.size() == window_.size()) return;
    window_ = rest.first(std::min(rest.size(), std::max(count, kMappedChunkSize)));
    chunk_ = std::make_shared<MappedChunk>(file_, window_);
  }

  std::shared_ptr<const MappedMemory> file_;
  Bytes part_;
};

class PipeStream final : public BufferedStream {
 public:
  explicit PipeStream(FileDescriptor pipe) : pipe_(std::move(pipe)) {
    fcntl(pipe_.get(), F_SETPIPE_SZ, static_cast<int>(kChunkSize));  // fewer wake-ups, if allowed
  }

  bool may_wait() const override { return true; }
  bool may_block() const override {
    const bool holds_any_record = window_.size() > UINT16_MAX;
    return !holds_any_record && !readable(0);
  }

 private:
  bool readable(int milliseconds) const {
    pollfd request{pipe_.get(), POLLIN, 0};
    return poll(&request, 1, milliseconds) > 0;
  }

  size_t produce(std::span<u8> space) override {
    while (true) {
      const ssize_t count = read(pipe_.get(), space.data(), space.size());
      if (count >= 0) return count;
      if (errno == EAGAIN)
        readable(-1);
      else if (errno != EINTR)
        fail_errno("reading failed");
    }
  }

  FileDescriptor pipe_;
};

}  // namespace

void BufferedStream::refill(size_t count) {
  while (window_.size() < count) {
    if (space_.empty()) {
      // Doubling makes memory follow the bytes that arrive, not the size that a record claims.
      const auto fresh = std::make_shared<HeapChunk>(std::max(kChunkSize, 2 * window_.size()));
      std::ranges::copy(window_, fresh->space().begin());
      space_ = fresh->space().subspan(window_.size());
      window_ = fresh->space().first(window_.size());
      chunk_ = fresh;
    }
    const size_t produced = produce(space_);
    if (produced == 0) return;
    window_ = {space_.data() - window_.size(), window_.size() + produced};
    space_ = space_.subspan(produced);
  }
}

size_t ZstdStream::produce(std::span<u8> space) {
  if (!context_) context_ = std::shared_ptr<ZSTD_DCtx>(ZSTD_createDCtx(), ZSTD_freeDCtx);
  ZSTD_outBuffer out{space.data(), space.size(), 0};
  do {
    ZSTD_inBuffer in{input_.data(), input_.size(), 0};
    const size_t result = ZSTD_decompressStream(static_cast<ZSTD_DCtx*>(context_.get()), &out, &in);
    if (ZSTD_isError(result)) fail("compressed data is damaged ({})", ZSTD_getErrorName(result));
    input_ = input_.subspan(in.pos);
  } while (out.pos == 0 && !input_.empty());
  check_expansion(fed_, produced_ += out.pos);
  return out.pos;
}

std::unique_ptr<ByteStream> stream_of_mapping(std::shared_ptr<const MappedMemory> file,
                                              Bytes part) {
  return std::make_unique<MappedStream>(std::move(file), part);
}

std::unique_ptr<ByteStream> stream_of_pipe(FileDescriptor pipe) {
  return std::make_unique<PipeStream>(std::move(pipe));
}

}  // namespace bt::perfdata
