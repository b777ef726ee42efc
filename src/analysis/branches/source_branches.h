#pragma once

#include "analysis/branches/branch_sites.h"
#include "base/progress.h"

// The model behind `branches`: the copies that inlining and unrolling made of a branch, added up.
namespace bt::analysis {

// A place in the source. Its texts are printable, and empty where unknown.
struct CodePlace {
  const symbols::Object* object = nullptr;
  u64 address = 0;
  std::string object_name;
  std::string function;  // the innermost
  std::string label;     // its name, and what tells it from its namesakes
  bool inlined = false;
  std::string path;
  std::string file;  // as much of the path as tells it from the others
  u32 line = 0;
  u32 first_line = 0;  // of the function
};

struct SourceBranch : BranchCounts {
  CodePlace place;  // of its first copy
  u32 column = 0;
  BranchKind kind = BranchKind::kUnknown;
  std::vector<u64> addresses;                       // of its copies
  std::vector<std::pair<CodePlace, Seen>> targets;  // most frequent first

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

// `count` adds up the trips of loops, as count_traced_trips() does.
using CountTrips =
    std::function<void(std::span<const MachineLoop* const>, std::span<TripDistribution>)>;
void describe_loops(std::span<SourceBranch> branches, const CountTrips& count);

// Branches that tie stay in their order.
void sort_branches(std::vector<SourceBranch>& branches, BranchOrder order);

}  // namespace bt::analysis
