#include <poll.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/text.h"
#include "binary/names/pattern.h"
#include "record/session/target/procfs.h"
#include "record/software.h"
#include "record/x86/exact_trace/translator.h"
#include "record/x86/ptrace/tracing_thread.h"

namespace bt::record {
namespace {

using exact_trace::Product;
using exact_trace::TraceOptions;
using exact_trace::TraceOutcome;
using exact_trace::Translator;

constexpr u64 kBranchesBeforeTrigger = 100'000;

// Reads each binary's symbols once.
class FunctionEntries {
 public:
  explicit FunctionEntries(std::string_view name) : pattern_(name) {}

  bool found() const { return found_; }

  bool is_in_any(const std::vector<pid_t>& processes) {
    for (const pid_t process : processes)
      for (const perfdata::MappingToWrite& mapping : mappings_of(process))
        if ((mapping.protection & PROT_EXEC) && !inside(mapping).empty()) return true;
    return false;
  }

  std::vector<u64> inside(const perfdata::MappingToWrite& mapping) {
    const auto [offsets, added] = offsets_.try_emplace({mapping.path, mapping.build_id.hex()});
    if (added && mapping.inode) offsets->second = file_offsets(mapping);
    std::vector<u64> entries;
    for (const u64 offset : offsets->second)
      if (offset - mapping.file_offset < mapping.size)
        entries.push_back(mapping.start + (offset - mapping.file_offset));
    found_ |= !entries.empty();
    return entries;
  }

 private:
  std::vector<u64> file_offsets(const perfdata::MappingToWrite& mapping) const {
    const symbols::Search search;
    const symbols::Object object(0, {.path = mapping.path, .build_id = mapping.build_id}, search,
                                 nullptr);
    std::vector<u64> offsets;
    if (!object.files().binary) return offsets;
    for (const u64 address : names::entries_of_function(object, pattern_))
      for (const symbols::ElfSegment& segment : object.files().binary->segments())
        if (address - segment.address < segment.file_size)
          offsets.push_back(segment.offset + (address - segment.address));
    return offsets;
  }

  names::NamePattern pattern_;
  std::map<std::pair<std::string, std::string>, std::vector<u64>> offsets_;
  bool found_ = false;
};

void await_end(TracingThread& tracing, SignalQueue& signals) {
  while (!tracing.has_ended() && !signals.end_signal()) {
    pollfd sources[] = {{signals.fd(), POLLIN, 0}, {tracing.fd(), POLLIN, 0}};
    poll(sources, std::size(sources), -1);
    signals.read();
    tracing.suspend_if_asked();
  }
}

// Runs the command to its end. The outcome's file is then to be finished.
void translate(const TraceOptions& options, const OutputOptions& output, Target& target,
               TraceOutcome& outcome) {
  const TargetOptions& chosen = target.options();
  // Threads that ran untraced beside the others could change code unseen.
  if (!chosen.observes_whole_processes())
    fail(
        "the translator follows whole processes, so it cannot go with -t, -a or -C; give -p or a "
        "command");
  TracingThread tracing(target.signals(), [&] {
    return std::make_unique<Translator>(target, options, output, outcome);
  });
  target.start();
  await_end(tracing, target.signals());
  try {
    tracing.stop();
  } catch (const Error& error) {
    outcome.file->finish();
    throw std::runtime_error(
        fmt::format("{}{}", error.what(), chosen.attaches() ? "" : ", so it was killed"));
  }
  if (!outcome.left_behind.empty())
    target.diagnostics().warn("the translator's memory stays mapped in the program: {}",
                              outcome.left_behind);
  // A command that only sets the duration has nothing more to wait for.
  if (Workload* timer = target.workload();
      timer && chosen.attaches() && !timer->has_ended() && !target.signals().end_signal()) {
    kill(timer->pid(), SIGTERM);
    timer->exit_status(target.diagnostics());
    timer->note_end(0);
  }
}

// Throws if it is not whole. `contents` completes "wrote ...".
void finish_file(TraceOutcome& outcome, const OutputOptions& output, std::string_view contents) {
  const u64 size = outcome.file->finish();
  if (!outcome.file->failure().empty()) fail("{}", outcome.file->failure());
  if (!outcome.refusal.empty()) fail("{}", outcome.refusal);
  if (!output.quiet)
    output.diagnostics->note("wrote {} to {} ({:.3f} MB)", contents,
                             output.is_standard_output() ? "standard output" : output.path,
                             size / 1e6);
}

}  // namespace

void record_trace(const RecordOptions& options, Target& target) {
  const bool has_trigger = !options.trigger.empty();
  const std::string& function = has_trigger ? options.trigger : options.trace_from;
  FunctionEntries entries(function);
  TraceOptions trace{.last = options.trace_last,
                     .has_trigger = has_trigger,
                     .slower_than = options.slower_than,
                     .follow_children = options.target.inherit};
  if (has_trigger && !trace.last) trace.last = kBranchesBeforeTrigger;
  if (!function.empty())
    trace.finder = [&](const perfdata::MappingToWrite& mapping) { return entries.inside(mapping); };
  // A mistyped trigger would else be awaited in silence.
  const bool is_missing =
      has_trigger && options.target.attaches() && !entries.is_in_any(options.target.processes);
  if (is_missing)
    options.output.diagnostics->warn(
        "the program has no function named {} so far, unless inlined or stripped", function);
  TraceOutcome outcome;
  translate(trace, options.output, target, outcome);
  if (trace.finder && !entries.found() && !is_missing && outcome.refusal.empty())
    options.output.diagnostics->warn(
        "the program has no function named {}, unless inlined or stripped", function);
  else if (has_trigger && !outcome.has_fired && outcome.refusal.empty())
    options.output.diagnostics->warn(
        "the trigger has not fired, so the trace holds only the last branches");
  finish_file(outcome, options.output, fmt::format("{} branches", outcome.counts.taken));
}

bool record_second_run(const RecordOptions& options, Target& target, perfdata::TwoRuns facts) {
  perfdata::Reader first(options.output.path);
  TraceOutcome outcome;
  translate({.first_run = &first, .follow_children = options.target.inherit}, options.output,
            target, outcome);
  if (outcome.refusal.empty() && !target.signals().end_signal()) {
    facts.runs[1].status = target.finish();
    facts.runs[1].user_time = target.cpu_time().value().user;
    outcome.file->add_facts(facts);
  }
  const u64 samples =
      first.statistics().records[static_cast<size_t>(perfdata::RecordType::kSample)];
  finish_file(outcome, options.output,
              fmt::format("{} and {} branches", counted(samples, "sample"), outcome.counts.taken));
  return outcome.was_refused_input;
}

void record_instruction_counts(const RecordOptions& options, Target& target) {
  TraceOutcome outcome;
  translate({.product = Product::kCounts, .follow_children = options.target.inherit},
            options.output, target, outcome);
  const Counts& counts = outcome.counts;
  finish_file(outcome, options.output,
              fmt::format("the counts of {} instructions", counts.instructions));
  if (counts.on_shortened_paths && !options.output.quiet)
    options.output.diagnostics->note(
        "the program has very many call paths, so the lightest lack their inner calls: {:.1f}% of "
        "the instructions",
        100.0 * static_cast<double>(counts.on_shortened_paths) /
            static_cast<double>(counts.instructions));
}

Counts count_in_software(Target& target, bool with_misses) {
  TraceOutcome outcome;
  translate({.product = with_misses ? Product::kTotalsWithMisses : Product::kTotals,
             .follow_children = target.options().inherit},
            {}, target, outcome);
  if (!outcome.refusal.empty()) fail("{}", outcome.refusal);
  return outcome.counts;
}

}  // namespace bt::record
