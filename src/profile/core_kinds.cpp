#include "profile/core_kinds.h"

#include <numeric>

namespace bt::profile {
namespace {

struct OnCores {
  std::string pmu;  // empty for an event that is not bound to a kind of core
  std::string name;
};

OnCores split_off_cores(const perfdata::Event& event) {
  const std::string& name = event.name;
  const size_t first = name.find('/');
  const size_t last = name.rfind('/');
  for (const std::string_view prefix :
       {"cpu_core/", "cpu_atom/", "cpu_lowpower/", "armv8_", "armv9_", "apple_"})
    if (name.starts_with(prefix) && first < last)
      return {name.substr(0, first), name.substr(first + 1, last - first - 1) +
                                         (last + 1 < name.size() ? ":" : "") +
                                         name.substr(last + 1)};
  // The kernel's generic events keep their PMU's number in the upper half of config.
  const bool is_generic = event.attr.type == perfdata::EventType::kHardware ||
                          event.attr.type == perfdata::EventType::kCache;
  const u64 pmu = is_generic ? event.attr.config >> 32 : 0;
  return {pmu ? std::to_string(pmu) : "", name};
}

}  // namespace

std::vector<SplitEvent> find_split_events(std::span<const perfdata::Event> events) {
  // An event that was asked for twice is two events.
  std::map<std::pair<std::string, std::string>, u32> repeats;
  std::map<std::pair<std::string, u32>, std::vector<u32>> parts;
  for (const perfdata::Event& event : events)
    if (const auto [pmu, name] = split_off_cores(event); !pmu.empty())
      parts[{name, repeats[{pmu, name}]++}].push_back(event.index);
  std::vector<SplitEvent> split;
  for (auto& [key, numbers] : parts)
    if (numbers.size() > 1) split.push_back({key.first, std::move(numbers)});
  return split;
}

Profile join_kinds_of_core(Profile profile, std::string_view kept_apart) {
  std::vector<SplitEvent> split = find_split_events(profile.events);
  std::erase_if(split, [&](const SplitEvent& event) {
    return event.name != kept_apart && std::ranges::any_of(event.parts, [&](u32 part) {
             return profile.events[part].name == kept_apart;
           });
  });
  if (split.empty()) return profile;

  const auto copy = [](const auto& items) { return std::vector(items.begin(), items.end()); };
  auto events = copy(profile.events);
  auto totals = copy(profile.totals);
  auto branch_totals = copy(profile.branch_totals);
  auto contexts = copy(profile.contexts);
  std::vector<u32> whole_of(events.size());
  std::iota(whole_of.begin(), whole_of.end(), 0);
  for (const SplitEvent& event : split) {
    const u32 whole = event.parts[0];
    events[whole].name = event.name;
    for (const u32 part : std::span(event.parts).subspan(1)) {
      whole_of[part] = whole;
      totals[whole] += std::exchange(totals[part], {});
      branch_totals[whole] += std::exchange(branch_totals[part], 0);
    }
  }
  for (Context& context : contexts) context.event = whole_of[context.event];
  profile.chosen_event = whole_of[profile.chosen_event];
  profile.events = std::move(events);
  profile.totals = std::move(totals);
  profile.branch_totals = std::move(branch_totals);
  profile.contexts = std::move(contexts);
  return profile;
}

}  // namespace bt::profile
