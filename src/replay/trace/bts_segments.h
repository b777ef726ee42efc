#pragma once

#include <absl/container/flat_hash_set.h>

#include "replay/trace/segments.h"

namespace bt::trace {

// A trace from the Branch Trace Store, which lists sources and targets: one in each sample, or many
// in a thread's buffer. The code tells what kind each branch is.
class BtsSegments : public Segments {
 public:
  explicit BtsSegments(BufferSettings settings) : settings_(std::move(settings)) {}

  bool note(const perfdata::Record& record) override;
  std::vector<Extent> cut(const HaveRead&) override;
  void decode(size_t index, BlockCache& blocks, Path& path) const override;

 private:
  struct Run {
    Context context;
    u64 start = 0;
    bool after_loss = false;
    std::optional<u64> end_offset;  // if it ends a piece of a buffer
    std::vector<std::pair<u64, u64>> branches;
  };

  void add(const Context& context, u64 from, u64 to);
  void add_piece(const BufferPiece& piece);

  BufferSettings settings_;
  std::vector<Run> runs_;
  bool open_ = false;  // the last run can take more
  bool lost_ = false;
  // By thread:
  absl::flat_hash_map<i32, u64> positions_;
  absl::flat_hash_map<i32, i32> processes_;
  absl::flat_hash_map<i32, u64> buffer_ends_;
  absl::flat_hash_map<i32, Bytes> snapshots_;        // the latest
  absl::flat_hash_set<std::pair<i32, u64>> losses_;  // with the offset in its buffer
};

}  // namespace bt::trace
