#include "record/session/event_recorder.h"

#include <algorithm>

#include "base/text.h"
#include "record/session/events/pmu.h"
#include "record/session/kernel/event_open.h"
#include "record/session/session.h"

namespace bt::record {
namespace {

// Enough to be sure that a working PMU would have given something.
constexpr u64 kSamplesToExpectBranches = 20;
constexpr u64 kTimeToExpectSamples = 200'000'000;

SamplingOptions sampling_for(std::span<const Event> events, const RecordOptions& options) {
  using perfdata::EventType;
  SamplingOptions sampling = options.sampling;
  // Readers find a record's event only if all have the CPU, or none.
  sampling.cpu |= options.target.is_cpu_wide() || !options.target.cpus.empty() ||
                  std::ranges::any_of(events, [](const Event& event) {
                    return event.attr.type == EventType::kTracepoint;
                  });
  // A jitdump's times are by this clock, and the recorder can read it too. Hardware with a fixed
  // period saves its samples up, and can do so only by the kernel's own.
  const auto may_save_up = [&](const Event& event) {
    const perfdata::Attr& attr = event.attr;
    return attr.type != EventType::kSoftware && attr.type != EventType::kTracepoint &&
           (attr.sample_period ? !attr.is(perfdata::AttrFlag::kFrequency)
                               : sampling.period.has_value());
  };
  if (!sampling.clock && (sampling.off_cpu || std::ranges::none_of(events, may_save_up)))
    sampling.clock = CLOCK_MONOTONIC;
  return sampling;
}

// With :S the leader alone takes samples, and they hold the counts of all.
void apply_group_reading(std::span<Event> events) {
  for (size_t leader = 0, i = 0; i < events.size(); ++i) {
    if (!events[i].is_member) leader = i;
    if (!events[leader].reads_counts) continue;
    perfdata::Attr& attr = events[i].attr;
    attr.sample_type |= perfdata::field::kRead;
    if (events[i].is_member || (i + 1 < events.size() && events[i + 1].is_member))
      attr.read_format |= perfdata::read_format::kGroup;
    if (!events[i].is_member) continue;
    attr.sample_period = 0;
    set_flag(attr, perfdata::AttrFlag::kFrequency, false);
  }
}

// Some hypervisors and kernels accept an event that then never fires, or has no branches.
void require_yield(const perfdata::EventToWrite& first, const RecordingWriter& recording,
                   const std::optional<perfdata::CpuTime>& time) {
  const Event event{first.name, first.attr};
  if (event.attr.has_branch_history() && recording.samples() >= kSamplesToExpectBranches &&
      recording.samples_with_branches() == 0)
    fail("the kernel accepted -b, but every branch stack is empty. Use --branch-source software");
  const bool is_frequent =
      event.attr.is_branch_trace() ||
      (event.is_hardware(PERF_COUNT_HW_CPU_CYCLES) &&
       event.attr.is(perfdata::AttrFlag::kFrequency) && event.attr.sample_period >= 99);
  if (is_frequent && !event.attr.is(perfdata::AttrFlag::kExcludeUser) && recording.samples() == 0 &&
      time && time->user >= kTimeToExpectSamples) {
    fail("the kernel accepted {}, but the hardware never gave a sample. Use {}", event.name,
         event.attr.has_branch_history() || event.attr.is_branch_trace()
             ? "--branch-source software"
             : "-e cpu-clock");
  }
}

}  // namespace

void record_events(std::vector<Event> events, const RecordOptions& options, Target& target) {
  if (options.cgroups.size() > events.back().position + 1)
    fail("-G names {} for {}", counted(options.cgroups.size(), "cgroup"),
         counted(events.back().position + 1, "event"));
  const SamplingOptions sampling = sampling_for(events, options);
  for (Event& event : events) {
    apply_sampling(sampling, event);
    avoid_false_hardware(event);
    if (const auto filter = options.filters.find(event.list); filter != options.filters.end()) {
      if (event.attr.type != perfdata::EventType::kTracepoint)
        throw Unsupported(fmt::format("--filter works on tracepoints, not on {}", event.name));
      event.filter = filter->second;
    }
    if (event.position < options.cgroups.size()) event.cgroup = options.cgroups[event.position];
    if (options.cgroups.size() == 1) event.cgroup = options.cgroups[0];
  }
  apply_group_reading(events);
  Session session(std::move(events), sampling, options, target);
  Companion none;
  session.run(session.events(), describe_pmus(), none);
  if (!options.output.switches() && !options.overwrites)
    require_yield(session.events()[0], session.last_file(), session.cpu_time());
}

}  // namespace bt::record
