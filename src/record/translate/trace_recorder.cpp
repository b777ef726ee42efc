#include "record/translate/trace_recorder.h"

#include <poll.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/text.h"
#include "record/translate/supervisor.h"
#include "trace/function_name.h"

namespace bt::record::translate {
namespace {

// Many busy threads may never let the recorder go to sleep.
constexpr u64 kEventsBetweenSignalChecks = 64;

// Reads each binary's symbols once.
class FunctionEntries {
 public:
  explicit FunctionEntries(std::string name) : name_(std::move(name)) {}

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
    for (const u64 address : trace::entries_of_function(object, name_))
      for (const symbols::ElfSegment& segment : object.files().binary->segments())
        if (address - segment.address < segment.file_size)
          offsets.push_back(segment.offset + (address - segment.address));
    return offsets;
  }

  std::string name_;
  std::map<std::pair<std::string, std::string>, std::vector<u64>> offsets_;
  bool found_ = false;
};

void supervise(Supervisor& supervisor, const TraceFile& file, Target& target) {
  Workload& workload = *target.workload();
  SignalQueue& signals = target.signals();
  for (u64 events = 1; supervisor.has_threads(); ++events) {
    int status = 0;
    const pid_t tid = waitpid(-1, &status, __WALL | WNOHANG);
    if (tid < 0) fail_errno("waiting for the command");
    if (tid > 0) supervisor.handle(tid, status);
    pollfd arrivals{signals.fd(), POLLIN};
    if (tid == 0) poll(&arrivals, 1, -1);
    if (tid == 0 || events % kEventsBetweenSignalChecks == 0) signals.read();
    const bool ended = tid == workload.pid() && !WIFSTOPPED(status);
    if (ended) workload.note_end(status);
    // As with perf, the recording ends with the command, whatever that leaves running.
    if (ended || signals.end_signal() || !file.failure().empty()) supervisor.release_all();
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

  Workload& workload = *target.workload();
  Supervisor::seize(workload.pid());
  TraceFile file(options.output);
  Supervisor supervisor(workload.pid(), trace, file);
  workload.start();
  try {
    supervise(supervisor, file, target);
  } catch (const Error& error) {
    supervisor.kill_all();
    file.finish();
    throw std::runtime_error(fmt::format("{}, so it was killed", error.what()));
  }
  const u64 size = file.finish();
  if (!file.failure().empty()) fail("{}", file.failure());
  if (!supervisor.refusal().empty()) fail("{}", supervisor.refusal());

  if (trace.finder && !entries.found())
    warn("the program has no function named {}, unless inlined or stripped", options.trace_from);
  if (options.output.quiet) return;
  print_diagnostic(fmt::format(
      "wrote {} branches to {} ({:.3f} MB)", supervisor.branches(),
      options.output.is_standard_output() ? "standard output" : options.output.path, size / 1e6));
}

}  // namespace bt::record::translate
