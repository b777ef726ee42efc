#include "profile/selection.h"

#include "base/error.h"
#include "base/text.h"
#include "profile/core_kinds.h"
#include "profile/symbolize/symbolize.h"

namespace bt::profile {

Profile select(Profile profile, const Selection& selection) {
  profile.chosen_event = selection.event.value_or(profile.chosen_event);
  std::vector<bool> contexts;
  for (const Context& context : profile.contexts)
    contexts.push_back(context.event == selection.event.value_or(context.event) &&
                       (!selection.covers || selection.covers(context)));
  if (selection.code.empty() && std::ranges::count(contexts, false) == 0) return profile;

  const std::vector<bool> frames = frames_covered(profile, selection.code);
  const auto covers = [&](u32 location) { return frames[profile.frame_at(location)]; };
  std::vector<Stack> stacks;
  for (const Stack& stack : profile.stacks)
    if (contexts[stack.context()] && covers(stack.location())) stacks.push_back(stack);
  profile.stacks = std::move(stacks);
  const auto narrow = [&]<class Branch>(Frozen<std::pair<Branch, u64>>& branches) {
    std::vector<std::pair<Branch, u64>> kept;
    for (const auto& [branch, count] : branches)
      if (const Edge& edge = profile.edges[branch.edge];
          contexts[branch.context] && (covers(edge.from) || covers(edge.to)))
        kept.emplace_back(branch, count);
    branches = std::move(kept);
  };
  narrow(profile.transfers);
  narrow(profile.misses);
  narrow(profile.passes);
  std::vector<TimedInstruction> efforts;
  for (const TimedInstruction& timed : profile.efforts)
    if (contexts[timed.context] && covers(timed.location)) efforts.push_back(timed);
  profile.efforts = std::move(efforts);
  return profile;
}

std::vector<bool> frames_covered(const Profile& profile, const names::CodeFilter& filter,
                                 Diagnostics* diagnostics) {
  std::vector<bool> covered(profile.frames.size(), true);
  if (filter.empty()) return covered;
  names::CodeMatcher matcher(filter);
  absl::flat_hash_map<std::tuple<const symbols::Object*, const Function*, TextId>, bool> known;
  for (size_t i = 0; i < covered.size(); ++i) {
    const Frame& frame = profile.frames[i];
    const Location& location = profile.locations[frame.location];
    const TextId symbol = frame.inlined ? 0 : profile.places[frame.location].symbol;
    const auto [entry, is_new] = known.try_emplace({location.object, frame.function, symbol});
    if (is_new && location.role != Location::Role::kSkid) {
      names::Function function =
          frame.function ? in_words(*frame.function, profile.texts) : names::Function();
      function.object = location.object;
      entry->second = matcher.covers(function, profile.texts[symbol]);
    }
    covered[i] = entry->second;
  }
  if (!diagnostics) return covered;
  std::set<std::string_view> names;
  for (const Function& function : profile.functions)
    if (function.object) names.insert(profile.texts[function.name]);
  matcher.warn_of_unmatched(*diagnostics, names);
  return covered;
}

std::vector<u32> chosen_events(const Profile& profile, std::string_view name) {
  std::vector<u32> chosen;
  std::string names;
  for (const perfdata::Event& event : profile.events) {
    if (!name.empty() && event.name == name) return {event.index};
    if (name.empty() ? profile.totals[event.index].samples > 0
                     : event.name.starts_with(std::string(name) + ':'))
      chosen.push_back(event.index);
    append_item(names, event.name);
  }
  if (!chosen.empty()) return chosen;
  if (!name.empty() || profile.events.empty())
    fail("--event: {} has no event '{}', only {}", profile.inputs[0].name, name, names);
  return {0};
}

Profile select_one_event(const Profile& whole, std::string_view name, Diagnostics& diagnostics) {
  const Profile profile = join_kinds_of_core(whole, name);
  const std::vector<u32> events = chosen_events(profile, name);
  std::string others;
  for (const u32 other : std::span(events).subspan(1))
    append_item(others, counted(profile.totals[other].samples, "sample") + " of " +
                            profile.events[other].name);
  const bool has_waits =
      std::ranges::any_of(events, [&](u32 event) { return profile.events[event].attr.is_off_cpu; });
  if (name.empty() && !others.empty())
    diagnostics.warn("using {} and leaving out {}; {}", profile.events[events[0]].name, others,
                     has_waits ? "--on-cpu, --off-cpu and --wall choose" : "--event chooses");
  return select(profile, {events[0]});
}

}  // namespace bt::profile
