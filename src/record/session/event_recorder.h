#pragma once

#include "record/session/events/event.h"
#include "record/session/target/target.h"

namespace bt::record {

// Records what the kernel samples. NoHardware is thrown only before anything has been started.
void record_events(std::vector<Event> events, const RecordOptions& options, Target& target);

}  // namespace bt::record
