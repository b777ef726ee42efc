#pragma once

#include "formats/perfdata/record.h"

namespace bt::perfdata {

// The times of a recording's first and last sample.
struct TimeSpan {
  u64 first = 0;
  u64 last = 0;

  bool empty() const { return last == 0; }
  u64 length() const { return last - first; }
  void add(u64 time) {
    if (time == 0 || time >= kMadeUpTimes) return;
    first = empty() ? time : std::min(first, time);
    last = std::max(last, time);
  }

  // Empty if the header does not say.
  static TimeSpan stated_in(const Header& header);

 private:
  // perf dates the sums of short waits so, to have them sorted last.
  static constexpr u64 kMadeUpTimes = ~u64{0} << 32;
};

// Finds the span from the records. A trace has no samples, and spans its other records.
class SpanFinder {
 public:
  void note(const Record& record) {
    (record.type() == RecordType::kSample ? samples_ : others_).add(record.time);
  }
  TimeSpan span() const { return samples_.empty() ? others_ : samples_; }

 private:
  TimeSpan samples_;
  TimeSpan others_;
};

// Reads the whole recording. Throws Error.
TimeSpan measure_span(const std::string& path);

}  // namespace bt::perfdata
