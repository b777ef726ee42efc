#pragma once

#include "analysis/branches/straight_runs.h"
#include "analysis/report/report.h"

namespace bt::analysis {

// The label numbers of a profile's frames and branch ends, and the paths spelled with them.
class ChainSpeller {
 public:
  // Fills the report's labels.
  explicit ChainSpeller(Report& report);

  u32 label_of(u32 frame) const { return frame_labels_[frame]; }
  u32 label_of(const FrameRun& run, std::span<const u32> frames) const {
    const u32 outermost = frames[run.first + run.count - 1];
    return run.same_line || lineless_labels_.empty() ? frame_labels_[outermost]
                                                     : lineless_labels_[outermost];
  }
  // Appends a stack's branches, newest first, and what parts them from its call chain.
  void spell_history(const profile::Stack& stack, StraightRuns& runs,
                     std::vector<u32>& labels) const;

 private:
  const profile::Profile& profile_;
  std::vector<u32> frame_labels_;
  std::vector<u32> lineless_labels_;  // for recursion through several lines
  std::vector<u32> end_labels_;       // by location

  u32 gap_ = 0;
  u32 no_history_ = 0;
  u32 call_chain_ = 0;
};

}  // namespace bt::analysis
