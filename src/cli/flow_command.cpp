#include <fcntl.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <cstdlib>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cli/command.h"
#include "output/flow_text.h"
#include "record/recorder.h"
#include "trace/recording.h"

namespace bt::cli {
namespace {

namespace flow = analysis::flow;

constexpr u64 kDeepestCut = 1000;

// A file without a name, so that nothing is left behind however the command ends.
FileDescriptor make_temporary_file() {
  const char* variable = std::getenv("TMPDIR");
  const std::string folder = variable && *variable ? variable : "/tmp";
  std::string path = folder + "/backtrail-XXXXXX";
  FileDescriptor fd(mkostemp(path.data(), O_CLOEXEC));
  if (!fd) fail_errno("making a temporary file in " + folder);
  unlink(path.c_str());
  return fd;
}

// Returns the command's exit status.
int record_into(const std::string& path, Arguments command) {
  record::RecordOptions options{.events = {"branches:u"}};
  options.sampling.period = 1;
  options.branch_source = record::BranchSource::kSoftware;
  options.target.command.assign(command.begin(), command.end());
  options.output = {.path = path, .quiet = true, .fill_build_id_cache = false};
  // The recorder takes over Ctrl-C, which should work again while the trace is shown.
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  const int status = record::record(options);
  pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
  return status;
}

class FlowCommand : public Command {
 public:
  void declare(OptionTable& table) override {
    table.stop_at_first_operand();
    table.text('i', "input", "FILE", "The recording to show (default: perf.data)", input_);
    table.value(0, "depth", "N", "Show only N levels of calls",
                [&](std::string_view text) { options_.depth = to_count(text, 1, kDeepestCut); });
    table.text(0, "from", "FUNCTION", "Show only the calls of FUNCTION", options_.from);
    table.value(0, "tid", "TIDS", "Show only these threads", [&](std::string_view text) {
      for (const std::string_view id : split(text, ",")) tids_.push_back(to_count(id, 0, INT_MAX));
    });
    table.flag(0, "lines", "Show each source line that runs, with its text", options_.lines);
    table.value(0, "tail", "N", "Show only each thread's last N lines, and the calls around them",
                [&](std::string_view text) { tail_ = to_count(text, 1); });
    table.flag(0, "plt", "Show PLT stubs and the loader's lazy binding", options_.plt);
    table.flag(0, "kernel", "Show system calls and interrupts, and kernel code if it is traced",
               options_.kernel);
    table.flag(0, "diff", "Show where the runs in two recordings first part", diff_);
    table.flag(0, "libraries", "With --diff, compare the system's libraries too", libraries_);
    table.text(0, "symfs", "DIRECTORY", "Look for binaries below this directory", search_.symfs);
    table.text('k', "vmlinux", "FILE", "The kernel's code and symbols", search_.vmlinux);
  }

  int run(Arguments operands) override {
    if (diff_) return compare(operands);
    if (libraries_) fail("--libraries goes with --diff");
    if (operands.empty()) return show(input_.empty() ? "perf.data" : input_), 0;
    if (!input_.empty()) fail("give a command or -i, not both");
    const FileDescriptor file = make_temporary_file();
    const std::string path = fmt::format("/proc/self/fd/{}", file.get());
    const int status = record_into(path, operands);
    show(path);
    return status;
  }

 private:
  void show(const std::string& path) const {
    trace::Recording recording(path, search_);
    const flow::Flow calls(recording.trace(), options_, tids_);
    if (calls.threads().empty())
      fail("the trace has no branches{}", tids_.empty() ? "" : " of the threads given to --tid");
    if (calls.is_empty() && !options_.from.empty()) fail("the trace has no call of {}", options_.from);
    output::print_flow(calls, tail_);
  }

  // As with diff, the status is 1 if they differ.
  int compare(Arguments files) const {
    if (files.size() != 2 || !input_.empty()) fail("--diff takes two recordings, after all options");
    if (!tids_.empty() || tail_ || options_.lines || options_.depth != flow::kAnyDepth)
      fail("--diff cannot go with --tid, --tail, --lines or --depth");
    trace::Recording first(files[0], search_);
    trace::Recording second(files[1], search_);
    const flow::Diff diff(first.trace(), second.trace(), options_.from, libraries_);
    if (!diff.parting() && diff.common_branches() == 0)
      fail("the traces have no branches to compare{}", options_.from.empty() ? "" : " in " + options_.from);
    output::print_flow_diff(diff, {files[0], files[1]});
    return diff.parting() || diff.threads()[0].size() != diff.threads()[1].size();
  }

  std::string input_;
  symbols::Search search_;
  flow::Options options_;
  std::vector<i32> tids_;
  u64 tail_ = 0;
  bool diff_ = false;
  bool libraries_ = false;
};

}  // namespace

extern const CommandInfo kFlowCommand = {
    "flow", "Show the exact path of a run as a tree of calls", "[COMMAND... | --diff A B]",
    "backtrail flow --from main -- ./program\n"
    "backtrail flow -i perf.data --tail 30 --lines\n"
    "backtrail flow --diff good.data bad.data",
    make_command<FlowCommand>};

}  // namespace bt::cli
