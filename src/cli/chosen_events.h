#pragma once

#include "perfdata/header.h"
#include "profile/profile.h"

namespace bt::cli {

// The event of that name; without a name, those that have samples, or else the first. Throws an
// Error that lists the events if none has the name.
std::vector<u32> chosen_events(const perfdata::Header& header, const profile::Profile& profile,
                               std::string_view name);

}  // namespace bt::cli
