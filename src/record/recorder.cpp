#include "record/recorder.h"

#include <sys/stat.h>

#include <algorithm>
#include <ctime>
#include <set>

#include "record/run_to_end.h"
#include "record/session/event_recorder.h"
#include "record/session/events/event.h"
#include "record/session/events/pmu.h"
#include "record/session/kernel/event_open.h"
#include "record/software.h"
#include "record/starting_state.h"
#include "record/stat/counters.h"
#include "record/twice.h"

namespace bt::record {
namespace {

bool is_cycles(const Event& event) { return event.is_hardware(PERF_COUNT_HW_CPU_CYCLES); }

bool has_software_options(const RecordOptions& options) {
  return options.branch_depth || options.check_branches;
}

bool is_other_than_file(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
}

bool cuts_trace(const RecordOptions& options) {
  return options.trace_last || !options.trace_from.empty() || !options.trigger.empty();
}

void check_options(const RecordOptions& options) {
  const SamplingOptions& sampling = options.sampling;
  if (options.slower_than && options.trigger.empty())
    fail("--slower-than needs --trigger FUNCTION");
  if (!options.trigger.empty() && !options.trace_from.empty())
    fail("give --trigger or --from, not both");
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

bool is_one_whole_run(const RecordOptions& options) {
  const OutputOptions& output = options.output;
  return !options.is_gated() && !options.overwrites && !options.sampling.off_cpu &&
         !output.switches() && !output.dates_files && !output.most_bytes;
}

void record_branch_trace(const std::vector<Event>& events, const RecordOptions& options,
                         Target& target) {
  const bool is_cut = cuts_trace(options);
  if (options.branch_source == BranchSource::kHardware) {
    if (is_cut) fail("--last, --from and --trigger work only in software");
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
  if (!is_one_whole_run(options))
    fail("a trace in software is one whole run in one file; --last and --from keep a part of it");
  if (options.sampling.clock.value_or(CLOCK_MONOTONIC) != CLOCK_MONOTONIC)
    fail("a trace in software has only the clock mono");
  record_trace(options, target);
}

bool has_hardware(Event event, const RecordOptions& options) {
  apply_sampling(options.sampling, event.attr);
  try {
    avoid_false_hardware(event);
  } catch (const NoHardware&) {
    return false;
  }
  return is_countable(event, options.target, false);
}

bool needs_second_run(const std::vector<Event>& events, const RecordOptions& options) {
  const u64 filter = options.sampling.branch_filter;
  if (has_software_options(options) ||
      (filter && branch_kinds(filter) != perfdata::branch_filter::kAny))
    fail(
        "--twice traces every branch, so it cannot go with -j, --branch-depth or --check-branches");
  if (options.branch_source == BranchSource::kHardware) fail("--twice works only in software");
  if (!is_one_whole_run(options))
    fail("--twice compares the CPU time of one whole run with another, in one file");
  if (!filter || options.branch_source == BranchSource::kSoftware ||
      !has_hardware(events[0], options))
    return true;
  options.output.diagnostics->note(
      "the branch hardware has predictions of its own, so the command runs once; --branch-source "
      "software runs it twice");
  return false;
}

// Its periods must turn into cycles.
std::vector<Event> timer_for_twice(std::vector<Event> events) {
  if (events.size() > 1 && std::ranges::all_of(events, is_cycles)) replace_cycles_by_clock(events);
  if (events.size() > 1 || !(events[0].attr.is_clock() || is_cycles(events[0])))
    fail("--twice takes one event: cycles, cpu-clock or task-clock");
  return events;
}

bool counts_in_software(const std::vector<Event>& events, const RecordOptions& options) {
  const SamplingOptions& sampling = options.sampling;
  const auto is_instructions = [](const Event& event) {
    return event.is_hardware(PERF_COUNT_HW_INSTRUCTIONS) &&
           !event.attr.is(perfdata::AttrFlag::kExcludeUser);
  };
  const bool can_count = std::ranges::all_of(events, is_instructions) && !sampling.branch_filter &&
                         options.target.observes_whole_processes();
  if (options.exact && !can_count)
    fail(
        "--exact counts the instructions of whole processes: give -e instructions, and no -b, -t, "
        "-a "
        "or -C");
  if (options.exact) return true;
  if (!can_count || has_hardware(events[0], options)) return false;
  if (!options.output.quiet)
    options.output.diagnostics->note(
        "no PMU samples instructions here, so every one in user mode is counted in software");
  return true;
}

}  // namespace

int record(const RecordOptions& options) {
  check_options(options);
  const std::vector<Event> events = parse_events(options.events);
  const bool traces = !options.sampling.branch_filter && is_branch_trace(events, options.sampling);
  if (!traces && cuts_trace(options))
    fail("--last, --from and --trigger need a branch trace: -e branches:u -c 1 -d");
  if (options.twice && traces) fail("--twice makes a trace itself; give -b in place of --trace");
  if (options.twice && needs_second_run(events, options)) {
    return record_twice(
        options, [timer = timer_for_twice(events)](const RecordOptions& first, Target& target) {
          record_with_kernel(timer, first, target);
        });
  }
  const bool counts = counts_in_software(events, options);
  if (counts && !is_one_whole_run(options))
    fail("counts in software are of one whole run, in one file");
  if (counts) fix_addresses();
  Target target(options.target, options.output);
  return run_to_end(target, [&] {
    if (counts)
      record_instruction_counts(options, target);
    else if (traces)
      record_branch_trace(events, options, target);
    else if (options.sampling.branch_filter)
      record_branches(events, options, target);
    else
      record_with_kernel(events, options, target);
  });
}

}  // namespace bt::record
