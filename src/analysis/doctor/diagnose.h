#pragma once

#include "profile/profile.h"

namespace bt::doctor {

using profile::Finding;

// All that is wrong with a profile and its recordings, worst first. It can judge only what was
// loaded: stacks if it has call chains, lines if those were looked up.
std::vector<Finding> diagnose(const profile::Profile& profile);
// Whether it makes the figures doubtful.
inline bool is_serious(const Finding& finding) {
  return finding.percent > Finding::kNotablePercent && !finding.is_minor;
}
// Gives the cause wherever a notable share of the samples has no name, or DWARF was unusable.
void warn_of_unknowns(const profile::Profile& profile, Diagnostics& diagnostics);

// The parts of diagnose(), in no order. They leave `percent` to it.
void check_names(const profile::Profile& profile, std::vector<Finding>& findings);
void check_stacks(const profile::Profile& profile, std::vector<Finding>& findings);

}  // namespace bt::doctor
