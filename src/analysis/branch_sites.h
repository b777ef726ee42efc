#pragma once

#include <optional>

#include "perfdata/header.h"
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

// Of a loop. Both figures count the straight runs between recorded branches.
struct Trips {
  u64 iterations = 0;
  u64 exits = 0;
};

// The figures of one branch, or of several added up.
struct BranchCounts {
  profile::BranchTally taken;  // hardware records nothing about a branch that is not taken
  u64 not_taken = 0;
  bool shows_not_taken = true;  // false if a branch filter hid the straight runs
  std::optional<Trips> trips;   // if it closes a loop

  BranchCounts& operator+=(const BranchCounts& other);
  u64 executions() const { return taken.executions + not_taken; }
  std::optional<double> taken_share() const;
  std::optional<double> mispredicted_share() const;
  std::optional<double> mean_trips() const;
};

struct BranchSite : BranchCounts {
  profile::Location place;  // object and offset
  u64 address = 0;          // within its binary
  BranchKind kind = BranchKind::kUnknown;
  u64 taken_after_run = 0;  // the executions that ended a straight run
  // With counts, most frequent first. A direct branch has its target even if it was never taken.
  std::vector<std::pair<profile::Location, u64>> targets;
};

// Ordered by object and address. The profile must be collected with `transfers`,
// `transfer_ranges` and `transfer_cycles`; it need not be symbolized.
std::vector<BranchSite> find_branch_sites(const profile::Profile& profile,
                                          const perfdata::Header& header);

// Whether the event records every taken branch, so that code ran straight between two of them.
bool records_every_branch(const perfdata::Attr& attr);

}  // namespace bt::analysis
