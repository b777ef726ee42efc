#include "record/twice.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "record/clock_meter.h"
#include "record/run_to_end.h"
#include "record/software.h"
#include "record/starting_state.h"

namespace bt::record {
namespace {

// Standard input, which both runs must find alike.
class RepeatedInput {
 public:
  RepeatedInput() : is_terminal_(isatty(STDIN_FILENO)), start_(lseek(STDIN_FILENO, 0, SEEK_CUR)) {
    if (!is_terminal_ && start_ < 0 && errno == ESPIPE)
      fail(
          "--twice: standard input is a pipe, which cannot be read twice; redirect it from a file, "
          "or from /dev/null");
    if (!is_terminal_) return;
    // Most commands that are typed read nothing. One that does must fail, and not take it for
    // empty.
    const FileDescriptor unreadable(open("/dev/null", O_WRONLY | O_CLOEXEC));
    if (dup2(unreadable.get(), STDIN_FILENO) < 0) fail_errno("/dev/null");
  }

  bool is_terminal() const { return is_terminal_; }
  void rewind() const { lseek(STDIN_FILENO, start_, SEEK_SET); }

 private:
  bool is_terminal_;
  off_t start_;
};

void check_twice(const RecordOptions& options) {
  if (!options.target.observes_command())
    fail("--twice runs a command, so it cannot go with -p, -t, -a or -C");
  namespace fs = std::filesystem;
  const std::string& path = options.output.path;
  if (options.output.is_standard_output() || (fs::exists(path) && !fs::is_regular_file(path)))
    fail("--twice adds to what it has written, so -o must name a regular file");
  if (options.sampling.clock.value_or(CLOCK_MONOTONIC) != CLOCK_MONOTONIC)
    fail("a trace in software has only the clock mono");
}

}  // namespace

int record_twice(const RecordOptions& options,
                 const std::function<void(const RecordOptions&, Target&)>& sample) {
  check_twice(options);
  const RepeatedInput input;
  const StartingState state;
  RecordOptions first = options;
  first.sampling.branch_filter = 0;
  first.sampling.clock = CLOCK_MONOTONIC;
  first.sampling.identifier = true;
  first.output.names_file = false;

  perfdata::TwoRuns facts{.misprediction_cycles = measure_misprediction_cycles()};
  {
    Target target(options.target, options.output);
    ClockMeter meter(options.sampling);
    bool is_whole = false;
    const int status = run_to_end(target, [&] {
      sample(first, target);
      is_whole = true;
    });
    if (!is_whole || target.signals().end_signal()) {
      options.output.diagnostics->warn("{} has only the first run, which was cut short",
                                       options.output.path);
      return status;
    }
    facts.runs[0] = {static_cast<u64>(status), target.cpu_time().value().user};
    facts.hertz = meter.hertz();
  }

  state.restore();
  input.rewind();
  if (!options.output.quiet)
    options.output.diagnostics->note("running it again, to trace its branches");
  Target target(options.target, options.output);
  bool was_refused_input = false;
  const int status =
      run_to_end(target, [&] { was_refused_input = record_second_run(options, target, facts); });
  if (was_refused_input && input.is_terminal())
    fail(
        "--twice: the command reads its standard input, and a terminal cannot be read twice; "
        "redirect it from a file");
  return status;
}

}  // namespace bt::record
