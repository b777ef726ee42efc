#pragma once

#include <memory>
#include <vector>

#include "base/file.h"

namespace bt::archive {

// Random access to the content of a row of zstd frames, or of a file that is not compressed.
class Frames {
 public:
  static constexpr size_t kFrameSize = size_t{4} << 20;  // the most that one holds

  static bool is_compressed(Bytes start);

  // Keeps the frames before any damage. Throws Error past a limit.
  explicit Frames(std::shared_ptr<const MappedMemory> file);

  u64 size() const { return size_; }
  // Fills `out`, which lies within size(), in parallel. False if some part is damaged, and zeroed.
  // Not for several threads at once.
  bool read(u64 offset, std::span<u8> out) const;

 private:
  struct Frame {
    u64 start;
    u64 size;
    Bytes compressed;
  };

  bool read_part(const Frame& frame, u64 offset, std::span<u8> out) const;

  std::shared_ptr<const MappedMemory> file_;
  std::vector<Frame> frames_;
  u64 size_ = 0;
  // The last frame of which only a part was wanted.
  mutable const Frame* kept_frame_ = nullptr;
  mutable std::optional<std::vector<u8>> kept_;
};

}  // namespace bt::archive
