#include "record/recorder.h"

#include <sys/stat.h>

#include <algorithm>
#include <ctime>
#include <set>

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

bool is_other_than_file(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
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
  if (sampling.user_only && sampling.kernel_only) fail("give --all-user or --all-kernel, not both");
  if (sampling.user_chains_only && sampling.kernel_chains_only)
    fail("give --user-callchains or --kernel-callchains, not both");
  const OutputOptions& output = options.output;
  if (output.most_files && !output.switches()) fail("--switch-max-files needs --switch-output");
  if ((output.switches() || output.dates_files) &&
      (output.is_standard_output() || is_other_than_file(output.path)))
    fail("--switch-output and --timestamp-filename rename the output, so it must be a file");
  if (sampling.frequency > highest_frequency() && !options.output.quiet)
    options.output.diagnostics->warn("kernel.perf_event_max_sample_rate limits the frequency to {}",
                                     highest_frequency());
}

// cpu-clock takes the place of cycles, at the same levels. False if there is no cycles event.
bool replace_cycles_by_clock(std::vector<Event>& events) {
  if (std::ranges::none_of(events, is_cycles)) return false;
  // A hybrid CPU has one for each kind of core.
  std::set<size_t> positions;
  std::erase_if(events, [&](const Event& event) {
    return is_cycles(event) && !positions.insert(event.position).second;
  });
  for (Event& event : events) {
    if (!is_cycles(event)) continue;
    event.attr.type = perfdata::EventType::kSoftware;
    event.attr.config = PERF_COUNT_SW_CPU_CLOCK;
    set_precise_ip(event.attr, 0);
    event.most_precise = false;
    event.cpus.clear();
    event.name = event.attr.default_name();
  }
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
  const OutputOptions& output = options.output;
  if (options.is_gated() || options.overwrites || options.sampling.off_cpu || output.switches() ||
      output.dates_files || output.most_bytes)
    fail("a trace in software is one whole run in one file; --last and --from keep a part of it");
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
