#pragma once

#include <optional>

#include "analysis/branches/estimate.h"
#include "analysis/branches/machine_loop.h"
#include "profile/profile.h"

// What the recorded branch stacks say about each branch instruction.
namespace bt::analysis {

enum class BranchKind : u8 {
  kUnknown,  // the code is not at hand, and the recording does not say
  kConditional,
  kJump,
  kIndirectJump,
  kCall,
  kIndirectCall,
  kReturn,
  kOther,  // an interrupt, a system call or an abort
};

// The figures of one branch, or of several added up. Unless the evidence is exact, they count what
// the samples saw, which is no measure of how often it ran.
struct BranchCounts {
  Evidence evidence = Evidence::kExact;
  Seen taken;
  Seen taken_after_run;  // at the end of a straight one
  Seen not_taken;
  bool shows_not_taken = true;  // false if a branch filter hid the straight runs
  // Hardware records these only for a branch that is taken. The model judges all executions.
  Seen predicted;
  Seen mispredicted;
  Seen timed;
  Seen cycles;
  bool is_modelled = false;
  // Of a program that was run twice: the straight code up to it, when it was taken;
  profile::Effort effort;
  // and the cycles that its mispredictions may have cost.
  std::optional<double> miss_cycles;
  std::optional<Trips> trips;      // if it closes a loop
  bool closes_split_loop = false;  // one of several that the compiler made of it, so without trips

  BranchCounts& operator+=(const BranchCounts& other);
  u64 seen() const { return taken.total() + not_taken.total(); }
  std::optional<Estimate> taken_share() const;
  std::optional<Estimate> way_share(bool is_taken) const;
  std::optional<Estimate> mispredicted_share() const;
  std::optional<Estimate> mean_cycles() const;
  double total_cycles() const { return static_cast<double>(cycles.total()) + effort.cycles; }
  std::optional<Estimate> mean_trips() const;
  // Of one of its targets.
  Estimate share_of(const Seen& target) const;
};

struct BranchSite : BranchCounts {
  profile::Location place;  // object and offset
  u64 address = 0;          // within its binary
  BranchKind kind = BranchKind::kUnknown;
  Seen taken_before_run;                    // just before a straight one
  std::shared_ptr<const MachineLoop> loop;  // that it closes
  // Most frequent first. A direct branch has its target even if it was never taken.
  std::vector<std::pair<profile::Location, Seen>> targets;
};

// The mean cycles of an execution, and the instructions per cycle.
std::optional<Estimate> estimate_cycles(const profile::Effort& effort);
std::optional<Estimate> estimate_ipc(const profile::Effort& effort);

// Ordered by object and address. The profile needs kBranchSites, and kMisses for a trace's
// predictions.
std::vector<BranchSite> find_branch_sites(const profile::Profile& profile);

}  // namespace bt::analysis
