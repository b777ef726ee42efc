#include "record/session/event_recorder.h"

#include <poll.h>

#include <algorithm>

#include "record/session/events/pmu.h"
#include "record/session/kernel/event_open.h"

namespace bt::record {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeBetweenRounds = 100ms;
constexpr size_t kLargestRound = 4 << 20;
// Enough to be sure that a working PMU would have given something.
constexpr u64 kSamplesToExpectBranches = 20;
constexpr u64 kTimeToExpectSamples = 200'000'000;

void configure(std::vector<Event>& events, const RecordOptions& options) {
  SamplingOptions sampling = options.sampling;
  sampling.cpu |= options.target.is_cpu_wide() || !options.target.cpus.empty();
  // A jitdump's times are by this clock. Hardware with a fixed period saves its samples up, and
  // can do so only by the kernel's own.
  const auto may_save_up = [&](const Event& event) {
    const perfdata::Attr& attr = event.attr;
    return attr.type != perfdata::EventType::kSoftware &&
           (attr.sample_period ? !attr.is(perfdata::AttrFlag::kFrequency)
                               : sampling.period.has_value());
  };
  if (!sampling.clock && std::ranges::none_of(events, may_save_up))
    sampling.clock = CLOCK_MONOTONIC;
  for (Event& event : events) apply_sampling(sampling, event.attr);
  const bool first_is_on_every_cpu = events[0].cpus.empty() && options.target.cpus.empty();
  if (!first_is_on_every_cpu) events.push_back(make_dummy_event(events[0].attr));
  apply_tracking(sampling, (first_is_on_every_cpu ? events.front() : events.back()).attr);
}

void start(EventSet& set, Target& target, RecordingWriter& recording) {
  const auto any_event = [&](auto test) {
    return std::ranges::any_of(set.events(), test, &perfdata::EventToWrite::attr);
  };
  const auto reaches_kernel = [](const perfdata::Attr& attr) {
    return !attr.is(perfdata::AttrFlag::kExcludeKernel) ||
           attr.branch_sample_type & perfdata::branch_filter::kKernel;
  };
  const auto needs_data_mappings = [](const perfdata::Attr& attr) {
    return (attr.flags >> static_cast<int>(OpenFlag::kMmapData) & 1) != 0;
  };
  if (any_event(reaches_kernel)) recording.add_kernel_mappings();
  set.enable();  // first, so that no mapping falls between /proc's list and the kernel's records
  perfdata::ByteWriter records;
  perfdata::RecordBuilder builder(set.events()[0].attr, records);
  target.describe(builder, set.events()[0].ids[0], any_event(needs_data_mappings));
  recording.hold_mapped_files(records.bytes());
  recording.add(records.bytes());
  target.start();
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

// The first waits are short: the files of a program under another root can be reached only while it
// runs, and it may be brief.
void sample_to_end(EventSet& set, Target& target, RecordingWriter& recording,
                   Companion& companion) {
  start(set, target, recording);
  perfdata::ByteWriter records;
  const auto drain = [&] {
    const size_t known = records.size();
    set.drain(records);
    recording.hold_mapped_files(records.bytes().subspan(known));
  };
  const auto began = std::chrono::steady_clock::now();
  auto round_end = began + kTimeBetweenRounds;
  for (bool ending = false; !ending;) {
    const auto before = std::chrono::steady_clock::now();
    const auto wait =
        std::chrono::ceil<std::chrono::milliseconds>(std::clamp<std::chrono::nanoseconds>(
            std::min(round_end - before, (before - began) / 2), 1ms, kTimeBetweenRounds));
    pollfd sources[] = {
        {set.fd(), POLLIN, 0}, {target.signals().fd(), POLLIN, 0}, {companion.fd(), POLLIN, 0}};
    poll(sources, std::size(sources), static_cast<int>(wait.count()));
    target.signals().read();
    drain();
    ending = companion.has_ended(target.workload(), set) || target.signals().end_signal();
    if (ending) {
      set.disable();
      companion.stop();
      drain();
    }
    const auto now = std::chrono::steady_clock::now();
    if (!ending && now < round_end && records.size() < kLargestRound) continue;
    round_end = now + kTimeBetweenRounds;
    target.measure_cpu_time();
    recording.add(companion.complete(records.bytes()));
    recording.end_round();
    records.clear();
  }
  recording.settle_losses(set.lost());
  std::optional<perfdata::CpuTime> time = target.cpu_time();
  if (time) time->kernel_was_denied = set.kernel_was_denied();
  recording.finish(time);
}

void record_events(std::vector<Event> events, const RecordOptions& options, Target& target) {
  configure(events, options);
  for (Event& event : events) avoid_false_hardware(event);
  EventSet set(std::move(events), target.threads(), options);
  RecordingWriter recording(options.output, set.events(), describe_pmus());
  Companion none;
  sample_to_end(set, target, recording, none);
  require_yield(set.events()[0], recording, target.cpu_time());
}

}  // namespace bt::record
