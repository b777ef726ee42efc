// Branch stacks without hardware.
//
// The kernel takes the samples, exactly as for a plain recording, so cost is where the timer fell.
// Apart from them, and less often, each thread is stopped and run ahead on a copy of itself, which
// gives a path of thousands of branches (PathTracer). The two meet in SampleCompleter: hot code
// comes round again, so nearly every sampled instruction lies on some path, and the branches before
// it there become the sample's history. Histories end where time is spent, and so say little of how
// often a branch is taken. Rates and trips come from the paths themselves, which are stored too.
#include <algorithm>
#include <ctime>

#include "base/error.h"
#include "record/session/session.h"
#include "record/software.h"
#include "record/x86/branch_stacks/path_tracer.h"
#include "record/x86/branch_stacks/sample_completer.h"
#include "record/x86/ptrace/tracing_thread.h"

namespace bt::record {
namespace {

using perfdata::AttrFlag;
namespace field = perfdata::field;
namespace filter = perfdata::branch_filter;

constexpr unsigned kDefaultDepth = 32;
constexpr u64 kDefaultFrequency = 1000;
constexpr u64 kHighestFrequency = 10000;

void check_request(std::span<const Event> events, const RecordOptions& options) {
  if (options.target.all_cpus || !options.target.cpus.empty() || options.sampling.cpu)
    fail("software branch stacks follow threads, not CPUs: give a command, -p or -t, without -C");
  if (options.sampling.data_addresses) fail("software branch stacks have no data addresses (-d)");
  const SamplingOptions& sampling = options.sampling;
  if (sampling.off_cpu || sampling.user_registers || sampling.more_fields || sampling.kernel_only)
    fail(
        "software branch stacks cannot go with --off-cpu, --user-regs, --all-kernel or further "
        "fields of a sample");
  const u64 levels =
      options.sampling.branch_filter & (filter::kUser | filter::kKernel | filter::kHypervisor);
  if (levels && !(levels & filter::kUser)) fail("software branch stacks cover only user code");
  for (const Event& event : events) {
    if (!event.attr.is_clock() && !event.is_hardware(PERF_COUNT_HW_CPU_CYCLES))
      fail("software branch stacks are sampled by CPU time, so they cannot go with {}", event.name);
    if (event.attr.is(AttrFlag::kExcludeUser)) fail("software branch stacks cover only user code");
  }
}

u64 choose_period(const Event& event, const RecordOptions& options) {
  u64 period = options.sampling.period.value_or(
      kNanosecondsPerSecond / options.sampling.frequency.value_or(kDefaultFrequency));
  if (const u64 own = event.attr.sample_period)
    period = event.attr.is(AttrFlag::kFrequency) ? kNanosecondsPerSecond / own : own;
  const u64 shortest = kNanosecondsPerSecond / std::min(kHighestFrequency, highest_frequency());
  if (period < shortest && !options.output.quiet)
    options.output.diagnostics->warn("software branch stacks are taken at most {} times a second",
                                     kNanosecondsPerSecond / shortest);
  return std::max(period, shortest);
}

// The event that the kernel samples, at the levels that the user has asked for.
Event make_clock(const Event& asked, const SamplingOptions& sampling,
                 const RecordOptions& options) {
  Event clock{"task-clock"};
  clock.levels_given = asked.levels_given;
  clock.attr.type = perfdata::EventType::kSoftware;
  clock.attr.config = PERF_COUNT_SW_TASK_CLOCK;
  clock.attr.sample_period = choose_period(asked, options);
  for (const AttrFlag level : {AttrFlag::kExcludeKernel, AttrFlag::kExcludeHypervisor})
    set_flag(clock.attr, level, asked.attr.is(level));
  apply_sampling(sampling, clock);
  clock.attr.sample_type |= field::kPeriod;
  return clock;
}

// That event as the file describes it.
perfdata::EventToWrite describe_event(perfdata::EventToWrite event,
                                      const SamplingOptions& sampling) {
  const u64 branch_filter = sampling.branch_filter;
  perfdata::Attr& attr = event.attr;
  if (sampling.call_graph != CallGraph::kDwarf) {
    attr.sample_type &= ~(field::kRegsUser | field::kStackUser);
    attr.sample_regs_user = 0;
    if (sampling.call_graph != CallGraph::kUnwound || sampling.kernel_chains_only)
      attr.sample_stack_user = 0;
  }
  attr.sample_type |= field::kRaw | field::kBranchStack;
  attr.branch_sample_type = branch_kinds(branch_filter) | (branch_filter & filter::kTypeSave) |
                            filter::kUser | filter::kNoFlags | filter::kNoCycles;
  event.name =
      fmt::format("task-clock{}/software-branches", attr.is(AttrFlag::kExcludeKernel) ? ":u" : "");
  return event;
}

class Paths final : public Companion {
 public:
  Paths(Session& session, const BranchSelection& selection, const RecordOptions& options,
        Target& target)
      : completer(session.events()[0].attr, options.sampling.call_graph == CallGraph::kDwarf,
                  selection),
        settings_(settings_for(session.set(), selection, options)),
        tracing_(target.signals(),
                 [&] { return std::make_unique<PathTracer>(target, settings_, statistics); }) {}

  int fd() const override { return tracing_.fd(); }
  bool has_ended(Workload*, const EventSet&) override {
    tracing_.suspend_if_asked();
    return tracing_.has_ended();
  }
  void stop() override { tracing_.stop(); }
  Bytes complete(Bytes records) override { return completer.complete(records); }

  SampleCompleter completer;
  PathStatistics statistics;

 private:
  PathSettings settings_for(EventSet& set, const BranchSelection& selection,
                            const RecordOptions& options) {
    const perfdata::Attr& clock = set.events()[0].attr;
    PathSettings settings{std::chrono::nanoseconds(clock.sample_period), clock.clock_id,
                          selection.depth, options.check_branches};
    if (options.target.follows_children())
      settings.mapping_activity = [&set] { return set.side_band_records(); };
    settings.deliver = [this](KnownPath path) { completer.add(std::move(path)); };
    return settings;
  }

  PathSettings settings_;
  TracingThread tracing_;
};

std::string_view describe(Ending ending) {
  constexpr std::string_view kCauses[] = {"",
                                          "",
                                          "a system call",
                                          "an instruction that cannot be foreseen",
                                          "memory that cannot be read ahead",
                                          "a fault",
                                          "a wait for another thread",
                                          "a state that cannot be followed"};
  return kCauses[static_cast<size_t>(ending)];
}

void print_statistics(const Paths& paths, const RecordOptions& options) {
  u64 total = 0;
  std::string causes;
  for (const auto& [ending, count] : paths.statistics.endings) {
    total += count;
    if (ending != Ending::kFull)
      causes += fmt::format("{} {} at {}", causes.empty() ? "; ended early:" : ",", count,
                            describe(ending));
  }
  if (paths.completer.user_samples() && !options.output.quiet) {
    options.output.diagnostics->note("{} of {} in user code have a branch history, from {}{}",
                                     paths.completer.samples_with_history(),
                                     counted(paths.completer.user_samples(), "sample"),
                                     counted(total, "path"), causes);
  }
  if (options.check_branches) {
    options.output.diagnostics->note("single-stepping confirmed {} and refuted {}",
                                     counted(paths.statistics.confirmed, "path"),
                                     paths.statistics.refuted);
  }
}

}  // namespace

void record_branch_stacks(std::span<const Event> events, const RecordOptions& options,
                          Target& target) {
  check_request(events, options);
  const BranchSelection selection(options.sampling.branch_filter,
                                  options.branch_depth.value_or(kDefaultDepth));
  SamplingOptions sampling = options.sampling;
  sampling.clock = sampling.clock.value_or(CLOCK_MONOTONIC);  // one that we can read too
  sampling.branch_filter = 0;
  Event clock = make_clock(events[0], sampling, options);
  SampleCompleter::prepare(clock.attr, selection);
  Session session({clock}, sampling, options, target);
  Paths paths(session, selection, options, target);
  std::vector<perfdata::EventToWrite> written = session.events();
  written[0] = describe_event(written[0], options.sampling);
  session.run(std::move(written), {}, paths);
  print_statistics(paths, options);
}

}  // namespace bt::record
