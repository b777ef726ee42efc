#include <poll.h>

#include "base/error.h"
#include "binary/names/pattern.h"
#include "record/software.h"
#include "record/x86/exact_trace/translator.h"
#include "record/x86/ptrace/tracing_thread.h"

namespace bt::record {
namespace {

using exact_trace::TraceFile;
using exact_trace::TraceOptions;
using exact_trace::TraceOutcome;
using exact_trace::Translator;

// Reads each binary's symbols once.
class FunctionEntries {
 public:
  explicit FunctionEntries(std::string_view name) : pattern_(name) {}

  bool found() const { return found_; }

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

}  // namespace

void record_trace(const RecordOptions& options, Target& target) {
  if (!options.target.observes_command())
    fail("a trace in software starts with its program, so it cannot go with -p, -t, -a or -C");
  FunctionEntries entries(options.trace_from);
  TraceOptions trace{.last = options.trace_last, .follow_children = options.target.inherit};
  if (!options.trace_from.empty())
    trace.finder = [&](const perfdata::MappingToWrite& mapping) { return entries.inside(mapping); };

  TraceOutcome outcome;
  TracingThread tracing(target.signals(), [&] {
    return std::make_unique<Translator>(target, trace, options.output, outcome);
  });
  TraceFile& file = *outcome.file;
  target.start();
  await_end(tracing, target.signals());
  try {
    tracing.stop();
  } catch (const Error& error) {
    file.finish();
    throw std::runtime_error(fmt::format("{}, so it was killed", error.what()));
  }
  const u64 size = file.finish();
  if (!file.failure().empty()) fail("{}", file.failure());
  if (!outcome.refusal.empty()) fail("{}", outcome.refusal);

  if (trace.finder && !entries.found())
    options.output.diagnostics->warn(
        "the program has no function named {}, unless inlined or stripped", options.trace_from);
  if (options.output.quiet) return;
  options.output.diagnostics->note(
      "wrote {} branches to {} ({:.3f} MB)", outcome.branches,
      options.output.is_standard_output() ? "standard output" : options.output.path, size / 1e6);
}

}  // namespace bt::record
