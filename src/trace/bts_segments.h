#pragma once

#include "trace/segments.h"

namespace bt::trace {

// A trace whose samples are the branches, as the Branch Trace Store gives them. The code tells what
// kind each is.
class BtsSegments : public Segments {
 public:
  explicit BtsSegments(const perfdata::Event& event) : event_(event) {}

  bool note(const perfdata::Record& record) override;
  std::vector<Extent> cut() override;
  void decode(size_t index, BlockCache& blocks, Path& path) const override;

 private:
  struct Run {
    Context context;
    u64 start = 0;
    bool after_loss = false;
    std::vector<std::pair<u64, u64>> branches;
  };

  const perfdata::Event& event_;
  std::vector<Run> runs_;
  bool open_ = false;  // the last run can take more
  bool lost_ = false;
  absl::flat_hash_map<i32, u64> positions_;  // by thread
};

}  // namespace bt::trace
