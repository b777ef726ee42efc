#pragma once

#include <optional>
#include <string>

#include "formats/perfdata/record.h"
#include "formats/perfdata/writer_records.h"

namespace bt::perfdata {

// The CPU time that the recorded processes used, in nanoseconds: what the samples should add up to.
// Backtrail's recorder writes it last, as an EVENT_UPDATE record of a kind that perf skips.
struct CpuTime {
  u64 user = 0;
  u64 system = 0;
  bool kernel_was_denied = false;  // the user asked for every level, and may sample only user code

  static std::optional<CpuTime> parse(const Record& record);
  void append_to(ByteWriter& out, u64 event_id) const;

  // The share of it that is missing for that reason, if that is more than a few percent.
  std::optional<double> notable_missing_percent() const;
};

// A problem, and what to do about it. Both the recorder and the readers tell of these.
struct Shortfall {
  std::string problem;
  std::string cure;
};

Shortfall explain_missing_kernel_time(double percent);
Shortfall explain_no_samples(const Event& event, const std::optional<CpuTime>& time);

}  // namespace bt::perfdata
