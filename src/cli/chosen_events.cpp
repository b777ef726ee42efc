#include "cli/chosen_events.h"

#include "base/error.h"

namespace bt::cli {

std::vector<u32> chosen_events(const perfdata::Header& header, const profile::Profile& profile,
                               std::string_view name) {
  std::vector<u32> chosen;
  std::string names;
  for (const perfdata::Event& event : header.events) {
    if (event.name == name) return {event.index};
    if (name.empty() ? profile.totals[event.index].samples > 0
                     : event.name.substr(0, event.name.rfind(':')) == name)
      chosen.push_back(event.index);
    names.append(names.empty() ? "" : ", ") += event.name;
  }
  if (!chosen.empty()) return chosen;
  if (!name.empty() || names.empty())
    fail("the recording has no event '{}'; it has {}", name, names);
  return {0};
}

}  // namespace bt::cli
