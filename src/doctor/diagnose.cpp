#include "doctor/diagnose.h"

#include <algorithm>

#include "profile/profile.h"

namespace bt::doctor {

std::vector<Finding> diagnose(const profile::Profile& profile) {
  std::vector<Finding> findings;
  check_names(profile, findings);
  check_stacks(profile, findings);
  check_hybrid(profile, findings);
  u64 total = 0;
  for (const profile::Stack& stack : profile.stacks) total += stack.weight().samples;
  for (Finding& finding : findings)
    finding.percent = 100.0 * static_cast<double>(finding.samples) / static_cast<double>(total);
  if (profile.recording)
    for (Finding& loss : check_losses(*profile.recording)) findings.push_back(std::move(loss));
  std::ranges::sort(findings, [](const Finding& a, const Finding& b) {
    return std::tie(a.is_minor, b.percent, a.kind, a.problem) <
           std::tie(b.is_minor, a.percent, b.kind, b.problem);
  });
  return findings;
}

}  // namespace bt::doctor
