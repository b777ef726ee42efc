#pragma once

#include <random>

#include "formats/perfdata/path_counts.h"
#include "record/x86/lookahead/look_ahead.h"

namespace bt::record {

// The branches that the user has asked for.
struct BranchSelection {
  size_t depth = 0;
  u32 transfers = 0;  // a bit for each isa::Transfer
  bool is_every_kind = false;
  bool saves_types = false;

  // For a branch_sample_type. Throws for the filters that need hardware.
  BranchSelection(u64 filter, size_t depth);
  bool includes(isa::Transfer transfer) const {
    return transfers >> static_cast<int>(transfer) & 1;
  }
  perfdata::Branch entry_for(const TakenBranch& branch) const;
};

using Random = std::minstd_rand;

// A path, kept so that samples can find the places where it passes their instruction.
class KnownPath {
 public:
  KnownPath(pid_t process, pid_t thread, u64 time, const CpuRegisters& first, const Path& path);

  pid_t process() const { return process_; }
  pid_t thread() const { return thread_; }
  u64 time() const { return time_; }
  const CpuRegisters& first_registers() const { return first_; }
  bool touches(u64 start, u64 end) const;
  // It then passes nothing, and counts nothing.
  void clear() { *this = {process_, thread_, time_, first_, {}}; }

  // Lengthens `history` if this path knows a longer one for a sample at `ip`, newest first. `stack`
  // is the sample's, from its stack pointer on. A history never holds a call that has yet to return
  // unless its return address is there too, so it agrees with the sample's call chain. False if the
  // path does not pass `ip`.
  bool find_history(u64 ip, Bytes stack, const BranchSelection& selection, Random& random,
                    std::vector<perfdata::Branch>& history) const;

  // An encoded PathCounts of at most `room` bytes. It leaves out the path's head: a path starts
  // where time is spent, and takes a while to forget that.
  std::vector<u8> encode_counts(const BranchSelection& selection, size_t room,
                                Random& random) const;

 private:
  // Stack pointers are cut to 32 bits: only small differences between them matter.
  struct StackChange {
    u32 offset;  // in the run
    u32 change;  // since its start
  };
  // Straight code, up to and including a taken branch.
  struct Run {
    u64 start;
    TakenBranch branch;
    std::vector<StackChange> stack_changes;
    std::vector<u32> visits;
  };
  struct RunEnd {
    u64 from;
    u64 to;
    u32 run;

    auto operator<=>(const RunEnd&) const = default;
  };
  struct Visit {
    u32 run;
    u32 stack_pointer;  // at its start
  };

  const TakenBranch& branch_at(size_t visit) const { return runs_[visits_[visit].run].branch; }
  size_t oldest_in_history(u32 visit, u64 ip, Bytes stack, const BranchSelection& selection) const;
  perfdata::PathCounts count(size_t first, size_t end, const BranchSelection& selection) const;

  pid_t process_;
  pid_t thread_;
  u64 time_;
  CpuRegisters first_;
  std::vector<Run> runs_;
  std::vector<RunEnd> runs_by_end_;
  u64 longest_run_ = 0;
  std::vector<Visit> visits_;
};

}  // namespace bt::record
