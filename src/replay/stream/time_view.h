#pragma once

#include <vector>

#include "formats/perfdata/sample.h"

namespace bt::stream {

// Which time to show of a recording that has waits.
enum class TimeView : u8 { kAsRecorded, kOnCpu, kOffCpu, kWall };

// Drops the samples that a view leaves out. For wall time it turns samples and waits into one event
// that counts nanoseconds.
class TimeChoice {
 public:
  // Changes the events of `header`, which must outlast this. Throws Error if they cannot serve.
  TimeChoice(TimeView view, perfdata::Header& header, const std::string& recording);

  // The event that a sample of `recorded` counts for; null if it is left out.
  const perfdata::Event* event_for(const perfdata::Event& recorded) const {
    return uses_[recorded.index].event;
  }
  // What replaces its period, or 0.
  u64 period_for(const perfdata::Event& recorded) const { return uses_[recorded.index].period; }

 private:
  struct Use {
    const perfdata::Event* event = nullptr;
    u64 period = 0;
  };

  void join(perfdata::Header& header, const std::string& recording);

  std::vector<Use> uses_;
};

}  // namespace bt::stream
