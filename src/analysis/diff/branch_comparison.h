#pragma once

#include "analysis/branches/source_branches.h"
#include "analysis/diff/comparison.h"

namespace bt::diff {

struct RateChange {
  BothSides<double> percents{};
  double chance = 1;
  bool is_noise = true;

  double points() const { return percents[kNew] - percents[kOld]; }
};

struct BranchRow {
  Names names;
  std::string_view kind;
  BothSides<u64> executions{};
  bool is_exact = false;  // else those count only what the samples saw
  // The new build jumps on the opposite condition. Its rate is given in the old one's sense.
  bool is_turned = false;
  // Absent unless both sides recorded it.
  std::optional<RateChange> taken;
  std::optional<RateChange> mispredicted;
  bool is_modelled = false;  // that rate
  // The lines of the new build's file that its ways lead to, and how often each side went there.
  std::vector<std::pair<u32, BothSides<double>>> ways;

  bool is_noise() const {
    return (!taken || taken->is_noise) && (!mispredicted || mispredicted->is_noise);
  }
};

struct RecordedBranches {
  profile::Profile profile;  // has the objects that the branches point to
  std::vector<analysis::SourceBranch> branches;
  double per_sample = 1;  // the mean depth of a branch stack
  bool has_paths = false;
};

// The branches that both sides have, with a rate to compare. Changes beyond noise come first, and
// among them those that touch the most executions.
std::vector<BranchRow> compare_branches(const BothSides<RecordedBranches>& sides,
                                        const Matcher& matcher, bool full_paths);

}  // namespace bt::diff
