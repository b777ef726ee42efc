#pragma once

#include <mutex>

#include "perfdata/writer_records.h"

namespace bt::record {

// Carries samples from the tracing thread to the writing one, so that slow output never holds up
// the program. Like the kernel's buffers, it drops and counts what does not fit.
class SampleQueue {
 public:
  SampleQueue(const perfdata::Attr& attr, u64 event_id) : attr_(attr), event_id_(event_id) {}

  // Stamps the sample by the event's clock.
  void push(u32 process, u32 thread, const perfdata::SampleToWrite& sample);
  // Trades buffers, so that the tracing thread seldom needs new memory.
  void take(perfdata::ByteWriter& samples);
  u64 lost() const;

 private:
  perfdata::Attr attr_;
  u64 event_id_;
  mutable std::mutex mutex_;
  perfdata::ByteWriter records_;
  u64 lost_ = 0;
};

}  // namespace bt::record
