#pragma once

#include "profile/profile.h"

namespace bt::analysis {

// Judges whether code can have run from one branch's target to the next branch's source without
// another taken branch. It cannot when an interrupt or a branch filter hid some.
// Not for several threads at once.
class StraightRuns {
 public:
  explicit StraightRuns(const profile::Profile& profile) : profile_(profile) {}

  bool connects(u32 start_location, u32 end_location);

 private:
  bool check(u32 start_location, u32 end_location) const;

  const profile::Profile& profile_;
  absl::flat_hash_map<std::pair<u32, u32>, bool> known_;
};

}  // namespace bt::analysis
