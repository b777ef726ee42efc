#pragma once

#include "analysis/branches/branch_sites.h"
#include "analysis/code_place.h"
#include "base/progress.h"
#include "profile/load.h"

// The model behind `branches`: the copies that inlining and unrolling made of a branch, added up.
namespace bt::analysis {

// One way of a conditional branch.
struct SourceWay {
  CodePlace end;  // its address is the branch's
  bool is_taken = false;
};

struct SourceBranch : BranchCounts {
  CodePlace place;  // of its first copy
  u32 column = 0;
  BranchKind kind = BranchKind::kUnknown;
  std::vector<u64> addresses;                       // of its copies
  std::vector<std::pair<CodePlace, Seen>> targets;  // most frequent first

  // Both, in the order of the source; or none, unless the lines of all copies tell them apart.
  std::vector<SourceWay> ways;

  std::vector<std::shared_ptr<const MachineLoop>> loops;  // that its copies close
  // Of those, for a trace. Filled by describe_loops().
  std::map<LoopForm, TripDistribution> forms;

  // "cond", "loop", "jump", "switch", "call", "indirect", "return", "other" or "-".
  std::string_view kind_name() const;
  // Only a branch that can go either way has one.
  std::optional<Estimate> taken_rate() const {
    return kind == BranchKind::kConditional || kind == BranchKind::kUnknown ? taken_share()
                                                                            : std::nullopt;
  }
  // Of the cycles of all the program's own code.
  std::optional<double> cost_share(double all_cycles) const {
    return miss_cycles && all_cycles > 0 ? std::optional(*miss_cycles / all_cycles) : std::nullopt;
  }
  bool is_indirect() const {
    return kind == BranchKind::kIndirectCall || kind == BranchKind::kIndirectJump ||
           (kind == BranchKind::kUnknown && targets.size() > 1);
  }
};

enum class BranchOrder : u8 { kExecutions, kMispredicts, kCycles, kCost };

// Hottest first. The filter chooses by the branch's own place.
std::vector<SourceBranch> merge_by_source(std::span<const BranchSite> sites,
                                          const profile::Naming& naming,
                                          const names::CodeFilter& filter, Progress& progress,
                                          Diagnostics* diagnostics = nullptr);

// Fills their forms. The distributions of trips take another reading of the trace, which a pipe
// does not allow.
void describe_loops(std::span<SourceBranch> branches, const profile::Request& request,
                    Progress& progress);

// An order by what was not recorded would look like an answer.
bool has_figure_for(BranchOrder order, const BranchCounts& branch);
// Branches that tie stay in their order.
void sort_branches(std::vector<SourceBranch>& branches, BranchOrder order);

}  // namespace bt::analysis
