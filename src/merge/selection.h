#pragma once

#include "merge/merged_profile.h"

// Narrowing a merged profile. Its totals stay those of everything, as in a report.
namespace bt::merge {

// By its name, with or without modifiers; without a name, the first that has samples.
// Throws Error.
u32 choose_event(const MergedProfile& merged, std::string_view name);
void keep_event(MergedProfile& merged, u32 event);

// Keeps the samples that fell in the chosen code, and the branches with an end there.
// The profile must be symbolized.
void keep_code(profile::Profile& profile, const profile::CodeFilter& filter);

}  // namespace bt::merge
