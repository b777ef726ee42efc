#pragma once

#include "doctor/finding.h"

namespace bt::profile {
struct Profile;
class Recording;
}  // namespace bt::profile

namespace bt::doctor {

// All that is wrong with a symbolized profile and its recording, worst first. It can judge only
// what was collected: stacks if it has call chains, lines if those were looked up.
std::vector<Finding> diagnose(const profile::Profile& profile);

// The parts of diagnose(), in no order. The first two leave `percent` to it.
void check_names(const profile::Profile& profile, std::vector<Finding>& findings);
void check_stacks(const profile::Profile& profile, std::vector<Finding>& findings);
void check_hybrid(const profile::Profile& profile, std::vector<Finding>& findings);
// Damage, lost samples, throttling and unsampled time. Their shares count the samples that are not
// there.
std::vector<Finding> check_losses(const profile::Recording& recording);

}  // namespace bt::doctor
