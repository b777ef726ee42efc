#include "cli/trace_options.h"

#include "base/duration.h"
#include "base/error.h"

namespace bt::cli {

void declare_flight_recorder(OptionTable& table, record::RecordOptions& options) {
  table.value(0, "last", "N", "Of a trace, keep each thread's last N branches",
              [&](std::string_view text) { options.trace_last = to_count(text, 1, 100'000'000); });
  table.text(0, "trigger", "FUNCTION",
             "Keep a trace's last branches until FUNCTION is entered, and then detach",
             options.trigger);
  table.value(0, "slower-than", "DURATION",
              "With --trigger, wait for a call that takes longer than this, such as 5ms",
              [&](std::string_view text) {
                options.slower_than = parse_duration(text).value_or(0);
                if (!options.slower_than) fail("'{}' is not a duration in ns, us, ms or s", text);
              });
}

}  // namespace bt::cli
