#pragma once

#include "record/events/event.h"

namespace bt::record {

// The events that the arguments of -e name, or the default event if there are none. On a hybrid
// CPU, a hardware event becomes one for each kind of core.
std::vector<Event> parse_events(std::span<const std::string> lists);

}  // namespace bt::record
