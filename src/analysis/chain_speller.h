#pragma once

#include "analysis/report.h"
#include "analysis/straight_runs.h"

namespace bt::analysis {

// The label numbers of a profile's frames and branch ends, and the paths spelled with them.
class ChainSpeller {
 public:
  // Fills the report's labels.
  explicit ChainSpeller(Report& report);

  u32 label_of(u32 frame) const { return frame_labels_[frame]; }
  // Appends a stack's branches, newest first, and what parts them from its call chain.
  void spell_history(const profile::Stack& stack, StraightRuns& runs,
                     std::vector<u32>& labels) const;

 private:
  const profile::Profile& profile_;
  std::vector<u32> frame_labels_;
  std::vector<u32> end_labels_;  // by location
  u32 gap_ = 0;
  u32 call_chain_ = 0;
};

}  // namespace bt::analysis
