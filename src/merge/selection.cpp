#include "merge/selection.h"

#include "analysis/labeller.h"
#include "base/error.h"

namespace bt::merge {

u32 choose_event(const MergedProfile& merged, std::string_view name) {
  std::string names;
  for (const bool exactly : {true, false}) {
    for (u32 event = 0; event < merged.events.size(); ++event) {
      const std::string& own = merged.events[event].name;
      if (name.empty() ? !exactly || merged.profile.totals[event].samples > 0
                       : own == name || (!exactly && own.starts_with(std::string(name) + ':')))
        return event;
      if (exactly) names.append(names.empty() ? "" : ", ").append(own);
    }
  }
  fail("--event: {} has no event '{}', only {}", merged.inputs[0].name, name, names);
}

Narrowed keep_event(MergedProfile& merged, u32 event) {
  profile::Profile& profile = merged.profile;
  std::erase_if(profile.stacks,
                [&](const profile::Stack& stack) { return merged.event_of(stack) != event; });
  std::erase_if(profile.transfers, [&](const auto& counted) {
    return profile.contexts[counted.first.context].event != event;
  });
  return {&merged, event};
}

void keep_code(profile::Profile& profile, const profile::CodeFilter& filter) {
  if (filter.empty()) return;
  const std::vector<bool> covered = analysis::frames_covered(profile, filter);
  const auto covers = [&](u32 location) { return covered[profile.places[location].first_frame]; };
  std::erase_if(profile.stacks,
                [&](const profile::Stack& stack) { return !covers(stack.location()); });
  std::erase_if(profile.transfers, [&](const auto& counted) {
    const profile::Edge& edge = profile.edges[counted.first.edge];
    return !covers(edge.from) && !covers(edge.to);
  });
}

std::vector<analysis::BranchSite> branch_sites_of(const MergedProfile& merged) {
  perfdata::Header header;
  for (const Event& event : merged.events) header.events.push_back({.attr = event.attr});
  return analysis::find_branch_sites(merged.profile, header);
}

}  // namespace bt::merge
