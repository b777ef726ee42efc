#pragma once

#include "record/session/kernel/event_set.h"
#include "record/session/output/recording_writer.h"
#include "record/session/target/target.h"

namespace bt::record {

// Records what the kernel samples. NoHardware is thrown only before anything has been started.
void record_events(std::vector<Event> events, const RecordOptions& options, Target& target);

// What runs beside the kernel's sampling, and adds to its records.
class Companion {
 public:
  virtual ~Companion() = default;

  // Readable once it has ended.
  virtual int fd() const { return -1; }
  // After each wait. While it runs, only a companion that traces the command may ask about that.
  virtual bool has_ended(Workload* workload, const EventSet& set) {
    return workload ? workload->has_ended() : set.ended();
  }
  virtual void stop() {}
  virtual Bytes complete(Bytes records) { return records; }
};

// Enables the events, starts the command, and writes the recording to its end.
void sample_to_end(EventSet& set, Target& target, RecordingWriter& recording, Companion& companion);

}  // namespace bt::record
