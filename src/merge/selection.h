#pragma once

#include "analysis/branch_sites.h"
#include "merge/merged_profile.h"

// Narrowing a merged profile. Its totals stay those of everything, as in a report.
namespace bt::merge {

// A profile that has only one event left.
struct Narrowed {
  MergedProfile* merged = nullptr;
  u32 event = 0;

  const Event& described() const { return merged->events[event]; }
  bool has_call_chains() const { return described().attr.has_call_chain(); }
  bool has_branches() const { return !merged->profile.transfers.empty(); }
};

// By its name, with or without modifiers; without a name, the first that has samples.
// Throws Error.
u32 choose_event(const MergedProfile& merged, std::string_view name);
Narrowed keep_event(MergedProfile& merged, u32 event);

// Keeps the samples that fell in the chosen code, and the branches with an end there.
// The profile must be symbolized.
void keep_code(profile::Profile& profile, const profile::CodeFilter& filter);

// Do not filter by code before this: a branch that was not taken shows only in its neighbours.
std::vector<analysis::BranchSite> branch_sites_of(const MergedProfile& merged);

}  // namespace bt::merge
