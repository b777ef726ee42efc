#include "record/stacks/stack_recorder.h"

#include <poll.h>

#include <algorithm>
#include <ctime>

#include "base/error.h"
#include "record/kernel/event_set.h"
#include "record/output/recording.h"
#include "record/stacks/own_session.h"
#include "record/stacks/tracing_thread.h"

namespace bt::record {
namespace {

using perfdata::AttrFlag;
namespace filter = perfdata::branch_filter;

constexpr std::string_view kEventName = "task-clock:u/software-branches";
constexpr unsigned kDefaultDepth = 32;
constexpr u64 kSecond = 1'000'000'000;
constexpr u64 kDefaultFrequency = 1000;
constexpr u64 kHighestFrequency = 10000;  // about where a thread would do little but stop
constexpr int kFlushMilliseconds = 100;

void check_request(std::span<const Event> events, const RecordOptions& options) {
  if (options.target.all_cpus || !options.target.cpus.empty() || options.sampling.cpu)
    fail("software branch stacks follow threads, not CPUs: give a command, -p or -t, without -C");
  if (options.sampling.data_addresses) fail("software branch stacks have no data addresses (-d)");
  const u64 levels =
      options.sampling.branch_filter & (filter::kUser | filter::kKernel | filter::kHypervisor);
  if (levels && !(levels & filter::kUser)) fail("software branch stacks cover only user code");
  for (const Event& event : events) {
    if (!event.is_clock() && !event.is_hardware(PERF_COUNT_HW_CPU_CYCLES))
      fail("software branch stacks are sampled by CPU time, so they cannot go with {}", event.name);
    if (event.attr.is(AttrFlag::kExcludeUser)) fail("software branch stacks cover only user code");
  }
}

u64 choose_period(const Event& event, const RecordOptions& options) {
  u64 period = options.sampling.period.value_or(
      kSecond / options.sampling.frequency.value_or(kDefaultFrequency));
  if (const u64 own = event.attr.sample_period)
    period = event.attr.is(AttrFlag::kFrequency) ? kSecond / own : own;
  const u64 shortest = kSecond / std::min(kHighestFrequency, highest_frequency());
  if (period < shortest && !options.output.quiet)
    warn("software branch stacks are taken at most {} times a second", kSecond / shortest);
  return std::max(period, shortest);
}

// The event as the file describes it. The kernel never sees it.
perfdata::Attr describe_event(const Event& asked, const RecordOptions& options) {
  perfdata::Attr attr;
  attr.type = perfdata::EventType::kSoftware;
  attr.config = PERF_COUNT_SW_TASK_CLOCK;
  attr.sample_period = choose_period(asked, options);
  SamplingOptions sampling = options.sampling;
  sampling.clock = sampling.clock.value_or(CLOCK_MONOTONIC);  // one that we can read too
  apply_sampling(sampling, attr);
  attr.sample_type |= perfdata::field::kPeriod;
  attr.branch_sample_type = branch_kinds(attr.branch_sample_type) |
                            (attr.branch_sample_type & filter::kTypeSave) | filter::kUser |
                            filter::kNoFlags | filter::kNoCycles;
  set_flag(attr, AttrFlag::kExcludeKernel);
  set_flag(attr, AttrFlag::kExcludeHypervisor);
  return attr;
}

// The kernel still reports mappings, names, forks and exits, by the clock of our samples.
Event make_tracking_event(const perfdata::Attr& attr, const RecordOptions& options) {
  Event event = make_dummy_event(attr);
  apply_tracking(options.sampling, event.attr);
  return event;
}

// While the recorder is stopped, so is every thread that takes a sample or a signal. The threads
// first get time to act on their own Ctrl-Z.
void suspend(TracingThread& tracing) {
  tracing.set_sampling(false);
  poll(nullptr, 0, kFlushMilliseconds);
  raise(SIGSTOP);
  tracing.set_sampling(true);
}

std::string_view describe(Ending ending) {
  constexpr std::string_view kCauses[] = {"full",
                                          "a system call",
                                          "an instruction that cannot be foreseen",
                                          "memory that cannot be read ahead",
                                          "a fault",
                                          "a wait for another thread",
                                          "the work limit",
                                          "a state that cannot be followed"};
  return kCauses[static_cast<size_t>(ending)];
}

void print_statistics(const StackStatistics& statistics, const RecordOptions& options) {
  u64 total = 0;
  u64 full = 0;
  std::string causes;
  for (const auto& [ending, count] : statistics.endings) {
    total += count;
    if (ending == Ending::kFull)
      full = count;
    else
      causes += fmt::format("{} {} at {}", causes.empty() ? "; ended early:" : ",", count,
                            describe(ending));
  }
  if (total && !options.output.quiet)
    print_diagnostic(fmt::format("{} of {} branch stacks are full{}", full, total, causes));
  if (options.check_branches) {
    print_diagnostic(fmt::format("single-stepping confirmed {} and refuted {}",
                                 counted(statistics.confirmed, "path"), statistics.refuted));
  }
}

void trace_and_write(perfdata::Attr attr, BranchSelection selection, const RecordOptions& options,
                     Target& target, const std::function<void()>& start_command) {
  EventSet tracking({make_tracking_event(attr, options)}, target.threads(), options);
  const std::vector<u64>& ids = tracking.events()[0].ids;
  attr.flags |= tracking.events()[0].attr.flags;
  tracking.enable();
  perfdata::ByteWriter records;
  perfdata::RecordBuilder builder(attr, records);
  target.describe(builder, ids[0], attr.has_copied_stack());

  SampleQueue queue(attr, ids[0]);
  StackStatistics statistics;
  SamplerSettings settings{attr, selection, options.check_branches};
  if (options.target.follows_children())
    settings.mapping_activity = [&] { return tracking.written(); };
  TracingThread tracing(target, attr.sample_period,
                        [&] { return std::make_unique<Sampler>(settings, queue, statistics); });
  Recording recording(options.output, {{attr, std::string(kEventName), ids}});
  start_command();

  perfdata::ByteWriter samples;
  for (bool ending = false; !ending;) {
    pollfd sources[] = {
        {tracking.fd(), POLLIN, 0}, {target.signals().fd(), POLLIN, 0}, {tracing.fd(), POLLIN, 0}};
    poll(sources, std::size(sources), kFlushMilliseconds);
    target.signals().read();
    if (target.signals().take_suspension()) suspend(tracing);
    ending = target.signals().end_signal() || tracing.has_ended();
    if (ending) tracing.stop();
    // Samples are taken first and written last, so that each follows the mappings that it needs.
    queue.take(samples);
    tracking.drain(records);
    recording.add(records.append(samples.bytes()).bytes());
    recording.end_round();
    records.clear();
  }
  recording.settle_losses(tracking.lost() + queue.lost());
  recording.finish();
  print_statistics(statistics, options);
}

}  // namespace

void record_branch_stacks(std::span<const Event> events, const RecordOptions& options,
                          Target& target) {
  check_request(events, options);
  const BranchSelection selection =
      select_branches(options.sampling.branch_filter, options.branch_depth.value_or(kDefaultDepth));
  const perfdata::Attr attr = describe_event(events[0], options);
  const RecordingJob job = [&](const std::function<void()>& start_command) {
    trace_and_write(attr, selection, options, target, start_command);
  };
  target.signals().catch_suspension();
  if (would_own_session_help()) return record_in_own_session(target, job);
  job([&] {
    if (Workload* workload = target.workload()) workload->start();
  });
}

}  // namespace bt::record
