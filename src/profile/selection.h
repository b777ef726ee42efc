#pragma once

#include "profile/profile.h"

namespace bt::profile {

// Some of a profile's samples and branches. Its totals stay those of everything.
struct Selection {
  std::optional<u32> event;
  std::function<bool(const Context&)> covers;  // empty for all
  // The samples that fell in this code, with their whole stacks, and the branches with an end
  // there. Leave it out for find_branch_sites(): a branch that was not taken shows only in its
  // neighbours.
  names::CodeFilter code;
};

Profile select(Profile profile, const Selection& selection);

// For each frame, whether the filter lets it pass. With `diagnostics`, warns of what matches none.
std::vector<bool> frames_covered(const Profile& profile, const names::CodeFilter& filter,
                                 Diagnostics* diagnostics = nullptr);

// The event of that name, with or without its modifiers; without a name, those that have samples,
// or else the first. Throws an Error that lists the events if none has the name.
std::vector<u32> chosen_events(const Profile& profile, std::string_view name);
// The first of those, on all kinds of core. Warns of the others, unless the user chose.
Profile select_one_event(const Profile& whole, std::string_view name, Diagnostics& diagnostics);

}  // namespace bt::profile
