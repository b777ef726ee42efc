#include "replay/stream/time_view.h"

#include <linux/perf_event.h>

#include "base/error.h"

namespace bt::stream {
namespace {

// Cycles at a frequency are a clock too: the kernel adjusts their period to keep the rate.
bool tells_cpu_time(const perfdata::Attr& attr) {
  return attr.is_clock() || (attr.type == perfdata::EventType::kHardware &&
                             static_cast<u32>(attr.config) == PERF_COUNT_HW_CPU_CYCLES &&
                             attr.is(perfdata::AttrFlag::kFrequency) && attr.sample_period != 0);
}

}  // namespace

TimeChoice::TimeChoice(TimeView view, perfdata::Header& header, const std::string& recording)
    : uses_(header.events.size()) {
  const bool has_waits =
      std::ranges::any_of(header.events, &perfdata::Attr::is_off_cpu, &perfdata::Event::attr);
  if (!has_waits && view != TimeView::kOnCpu)
    fail("{} has no waits; record them with `backtrail record --off-cpu`", recording);
  if (view == TimeView::kWall) {
    join(header, recording);
    return;
  }
  for (const perfdata::Event& event : header.events)
    if (event.attr.is_off_cpu == (view == TimeView::kOffCpu)) uses_[event.index].event = &event;
}

void TimeChoice::join(perfdata::Header& header, const std::string& recording) {
  const auto wall = std::ranges::find_if(header.events, tells_cpu_time, &perfdata::Event::attr);
  if (wall == header.events.end())
    fail("--wall: no event of {} tells CPU time; record with cpu-clock, or cycles with -F",
         recording);
  // A hybrid CPU has cycles for each kind of core, told apart by the upper half of config.
  const auto is_part = [&](const perfdata::Event& event) {
    return event.index == wall->index ||
           (!wall->attr.is_clock() && !event.attr.is_clock() && tells_cpu_time(event.attr) &&
            event.attr.config != wall->attr.config);
  };
  for (const perfdata::Event& event : header.events) {
    if (!event.attr.is_off_cpu && !is_part(event)) continue;
    const bool counts_time = event.attr.is_off_cpu || event.attr.is_clock();
    uses_[event.index] = {&*wall,
                          counts_time ? 0 : kNanosecondsPerSecond / event.attr.sample_period};
  }
  wall->name = "wall-time";
  wall->attr.type = perfdata::EventType::kSoftware;
  wall->attr.config = PERF_COUNT_SW_CPU_CLOCK;
  wall->attr.sample_type |= perfdata::field::kCallchain | perfdata::field::kPeriod;
}

}  // namespace bt::stream
