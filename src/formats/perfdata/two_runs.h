#pragma once

#include <array>
#include <optional>

#include "formats/perfdata/record.h"
#include "formats/perfdata/writer_records.h"

namespace bt::perfdata {

// What `record --twice` knows of its runs: the first under the timer, the second traced. It is
// written once both have ended, as an EVENT_UPDATE record of a kind that perf skips.
struct TwoRuns {
  struct Run {
    u64 status = 0;     // as a shell gives it
    u64 user_time = 0;  // in nanoseconds
  };

  std::array<Run, 2> runs;
  u64 hertz =
      0;  // the cycles that code got in a second of the first run, beside the timer's interrupts
  u64 misprediction_cycles = 0;

  static std::optional<TwoRuns> parse(const Record& record);
  void append_to(ByteWriter& out, u64 event_id) const;
};

// Whether samples come first, and then a trace in software.
bool has_two_runs(const Header& header);

}  // namespace bt::perfdata
