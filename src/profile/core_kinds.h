#pragma once

#include "profile/profile.h"

// A hybrid CPU has a PMU for each kind of core, so what the user asked for as one event is recorded
// as several.
namespace bt::profile {

struct SplitEvent {
  std::string name;  // "cycles:P" for cpu_core/cycles/P and cpu_atom/cycles/P
  std::vector<u32> parts;
};

std::vector<SplitEvent> find_split_events(std::span<const perfdata::Event> events);

// Gives the first part of each split event its name and all its samples. The one that has a part
// called `kept_apart` stays as it is.
Profile join_kinds_of_core(Profile profile, std::string_view kept_apart = {});

}  // namespace bt::profile
