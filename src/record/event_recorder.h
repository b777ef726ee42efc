#pragma once

#include "record/events/event.h"
#include "record/target/target.h"

namespace bt::record {

// Records the samples that the kernel takes, until the target ends or a signal asks. If the machine
// lacks what the events need, throws NoHardware before anything has started or been written.
void record_events(std::vector<Event> events, const RecordOptions& options, Target& target);

}  // namespace bt::record
