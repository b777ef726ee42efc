#pragma once

#include <memory>
#include <string>

#include "base/file.h"
#include "base/types.h"

namespace bt::perfdata {

// A stretch of input. Records point into it, so it lives until the last of them has been used.
class Chunk {
 public:
  virtual ~Chunk() = default;
  // Unlike the pages of a file, the system cannot reclaim such a chunk.
  virtual bool on_heap() const { return false; }
};

// Input that is read once, front to back.
class ByteStream {
 public:
  virtual ~ByteStream() = default;

  // The next bytes, all inside chunk(): at least `count`, unless the input ends first.
  Bytes peek(size_t count) {
    if (window_.size() < count) [[unlikely]]
      refill(count);
    return window_;
  }
  void consume(size_t count) {
    window_ = window_.subspan(count);
    consumed_ += count;
  }
  u64 consumed() const { return consumed_; }
  const std::shared_ptr<const Chunk>& chunk() const { return chunk_; }
  // True if reading on could wait for another program.
  virtual bool may_block() const { return false; }
  // The same, at any time.
  virtual bool may_wait() const { return false; }

 protected:
  virtual void refill(size_t count) = 0;

  Bytes window_;
  std::shared_ptr<const Chunk> chunk_;

 private:
  u64 consumed_ = 0;
};

// A stream whose bytes are copied into chunks on the heap.
class BufferedStream : public ByteStream {
 protected:
  // Returns how many bytes it stored; 0 when there are no more for now.
  virtual size_t produce(std::span<u8> space) = 0;

 private:
  void refill(size_t count) final;

  std::span<u8> space_;  // follows the window, in the same chunk
};

// The payloads of compressed records: one zstd frame, which is never finished.
class ZstdStream final : public BufferedStream {
 public:
  // `payload` must stay valid until peek() comes up short.
  void feed(Bytes payload) {
    input_ = payload;
    fed_ += payload.size();
  }
  size_t unread_input() const { return input_.size(); }
  // Compressed bytes for each inflated one, so far.
  double shrinkage() const {
    return static_cast<double>(fed_ - input_.size()) / static_cast<double>(produced_ + 1);
  }

 private:
  size_t produce(std::span<u8> space) override;

  std::shared_ptr<void> context_;
  Bytes input_;
  u64 fed_ = 0;
  u64 produced_ = 0;
};

// `part` lies inside `file`. Pages are given back as their chunks die.
std::unique_ptr<ByteStream> stream_of_mapping(std::shared_ptr<const MappedMemory> file, Bytes part);
std::unique_ptr<ByteStream> stream_of_pipe(FileDescriptor pipe);

}  // namespace bt::perfdata
