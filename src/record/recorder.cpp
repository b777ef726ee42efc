#include "record/recorder.h"

#include <algorithm>
#include <ctime>

#include "record/session/event_recorder.h"
#include "record/session/events/event.h"
#include "record/session/events/pmu.h"
#include "record/session/kernel/event_open.h"
#include "record/software.h"

namespace bt::record {
namespace {

constexpr int kFailure = 1;

bool is_cycles(const Event& event) { return event.is_hardware(PERF_COUNT_HW_CPU_CYCLES); }

bool has_software_options(const RecordOptions& options) {
  return options.branch_depth || options.check_branches;
}

void check_options(const RecordOptions& options) {
  const SamplingOptions& sampling = options.sampling;
  if (sampling.frequency && sampling.period) fail("give -F or -c, not both");
  if (sampling.call_graph == CallGraph::kLbr && sampling.branch_filter)
    fail("--call-graph lbr takes the branch hardware, so it cannot go with -b or -j");
  if (has_software_options(options) && !sampling.branch_filter)
    fail("--branch-depth and --check-branches need -b or -j");
  if (has_software_options(options) && options.branch_source == BranchSource::kHardware)
    fail("--branch-depth and --check-branches work only in software");
  if (sampling.frequency > highest_frequency() && !options.output.quiet)
    options.output.diagnostics->warn("kernel.perf_event_max_sample_rate limits the frequency to {}",
                                     highest_frequency());
}

// cpu-clock takes the place of cycles, at the same levels. False if there is no cycles event.
bool replace_cycles_by_clock(std::vector<Event>& events) {
  const auto cycles = std::ranges::find_if(events, is_cycles);
  if (cycles == events.end()) return false;
  cycles->attr.type = perfdata::EventType::kSoftware;
  cycles->attr.config = PERF_COUNT_SW_CPU_CLOCK;
  set_precise_ip(cycles->attr, 0);
  cycles->most_precise = false;
  cycles->cpus.clear();
  cycles->name = cycles->attr.default_name();
  std::erase_if(events, is_cycles);
  return true;
}

void record_with_kernel(std::vector<Event> events, const RecordOptions& options, Target& target) {
  try {
    return record_events(events, options, target);
  } catch (const NoHardware&) {
    const bool clock_would_do = options.sampling.call_graph != CallGraph::kLbr &&
                                (options.events.empty() || Pmu::cores().empty());
    if (!clock_would_do || !replace_cycles_by_clock(events)) throw;
  }
  if (!options.events.empty() && !options.output.quiet)
    options.output.diagnostics->warn(
        "this machine has no hardware PMU, so cpu-clock takes the place of cycles");
  record_events(std::move(events), options, target);
}

void record_branches(const std::vector<Event>& events, const RecordOptions& options,
                     Target& target) {
  if (options.branch_source == BranchSource::kHardware)
    return record_events(events, options, target);
  if (options.branch_source == BranchSource::kAutomatic && has_software_options(options)) {
    if (!options.output.quiet)
      options.output.diagnostics->note(
          "with --branch-depth or --check-branches, stacks are recorded in software");
  } else if (options.branch_source == BranchSource::kAutomatic) {
    try {
      return record_events(events, options, target);
    } catch (const NoHardware&) {
      if (!options.output.quiet) {
        options.output.diagnostics->note(
            "no branch hardware serves this event, so branch stacks are recorded in software");
      }
    }
  }
  record_branch_stacks(events, options, target);
}

bool is_branch_trace(const std::vector<Event>& events, const SamplingOptions& sampling) {
  return std::ranges::all_of(events, [&](Event event) {
    apply_sampling(sampling, event.attr);
    return event.attr.is_branch_trace();
  });
}

void record_branch_trace(const std::vector<Event>& events, const RecordOptions& options,
                         Target& target) {
  const bool is_cut = options.trace_last || !options.trace_from.empty();
  if (options.branch_source == BranchSource::kHardware) {
    if (is_cut) fail("--last and --from work only in software");
    return record_events(events, options, target);
  }
  const bool needs_hardware = !events[0].attr.is(perfdata::AttrFlag::kExcludeKernel) ||
                              options.sampling.call_graph != CallGraph::kNone;
  if (options.branch_source == BranchSource::kAutomatic && !is_cut) {
    try {
      return record_events(events, options, target);
    } catch (const NoHardware&) {
      if (!options.output.quiet && !needs_hardware)
        options.output.diagnostics->note(
            "no branch trace hardware is here, so branches are recorded in software");
    }
  }
  if (needs_hardware)
    fail(
        "a trace in software has only user mode and no call chains: give -e branches:u, and no -g");
  if (options.sampling.clock.value_or(CLOCK_MONOTONIC) != CLOCK_MONOTONIC)
    fail("a trace in software has only the clock mono");
  record_trace(options, target);
}

}  // namespace

int record(const RecordOptions& options) {
  check_options(options);
  const std::vector<Event> events = parse_events(options.events);
  const bool traces = !options.sampling.branch_filter && is_branch_trace(events, options.sampling);
  if (!traces && (options.trace_last || !options.trace_from.empty()))
    fail("--last and --from need a branch trace: -e branches:u -c 1 -d");
  Target target(options.target, options.output);
  try {
    if (traces)
      record_branch_trace(events, options, target);
    else if (options.sampling.branch_filter)
      record_branches(events, options, target);
    else
      record_with_kernel(events, options, target);
  } catch (const Error& error) {
    if (!target.workload() || !target.workload()->started() || target.workload()->has_ended())
      throw;
    // The command's work may be worth more than its profile.
    options.output.diagnostics->note(
        "{}. The recording ends here and can be read; the command runs on", error.what());
    target.finish();
    return kFailure;
  }
  return target.finish();
}

}  // namespace bt::record
