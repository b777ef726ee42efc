#include "analysis/doctor/diagnose.h"

#include <algorithm>

#include "base/text.h"
#include "profile/core_kinds.h"

namespace bt::doctor {

namespace {

void check_hybrid(const profile::Profile& profile, std::vector<Finding>& findings) {
  std::vector<u64> samples(profile.totals.size());
  for (const profile::Stack& stack : profile.stacks)
    samples[profile.contexts[stack.context()].event] += stack.weight().samples;
  struct Split {
    u64 all = 0;
    u64 most = 0;
    std::string events;
  };
  std::map<std::string, Split> splits;
  for (const profile::SplitEvent& event : profile::find_split_events(profile.events)) {
    Split& split = splits[event.name];
    for (const u32 part : event.parts) {
      split.all += samples[part];
      split.most = std::max(split.most, samples[part]);
      append_item(split.events, profile.events[part].name, " and ");
    }
  }
  for (const auto& [name, split] : splits)
    if (split.all > split.most)
      findings.push_back(
          {Finding::Kind::kHybrid, split.all - split.most, 0, "",
           fmt::format("are in a table of their own: {} is split over kinds of core, as {}", name,
                       split.events),
           "see them side by side with `report --group`, pin the program to one kind of core with "
           "taskset, or record with -e cpu-clock"});
}

}  // namespace

std::vector<Finding> diagnose(const profile::Profile& profile) {
  std::vector<Finding> findings;
  check_names(profile, findings);
  check_stacks(profile, findings);
  check_hybrid(profile, findings);
  u64 total = 0;
  for (const profile::Stack& stack : profile.stacks) total += stack.weight().samples;
  for (Finding& finding : findings)
    finding.percent = 100.0 * static_cast<double>(finding.samples) / static_cast<double>(total);
  for (const profile::Input& input : profile.inputs)
    for (const Finding& loss : input.losses)
      findings.emplace_back(loss).input = profile.inputs.size() > 1 ? input.name : "";
  std::ranges::stable_sort(findings, [](const Finding& a, const Finding& b) {
    return std::tie(a.is_minor, b.percent, a.kind, a.problem) <
           std::tie(b.is_minor, a.percent, b.kind, b.problem);
  });
  return findings;
}

void warn_of_unknowns(const profile::Profile& profile, Diagnostics& diagnostics) {
  std::vector<Finding> findings = diagnose(profile);
  std::erase_if(findings, [](const Finding& finding) {
    return finding.is_loss() || finding.is_minor || finding.percent <= Finding::kNotablePercent;
  });
  if (findings.empty()) return;
  const size_t others = findings.size() - 1;
  diagnostics.add(Diagnostic::Kind::kFinding,
                  fmt::format("{}; `backtrail doctor` has the cure{}", findings[0].sentence(),
                              others ? ", and " + counted(others, "more problem") : ""));
}

}  // namespace bt::doctor
