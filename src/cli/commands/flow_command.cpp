#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/error.h"
#include "base/parallel.h"
#include "cli/command.h"
#include "cli/display_options.h"
#include "cli/input_options.h"
#include "record/recorder.h"
#include "views/text/flow_text.h"

namespace bt::cli {
namespace {

namespace flow = analysis::flow;

// Returns the command's exit status.
int record_into(const std::string& path, Arguments command) {
  Diagnostics at_once(&Diagnostic::print);
  record::RecordOptions options{.events = {"branches:u"}};
  options.output.diagnostics = &at_once;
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
    input_.declare_files(table);
    table.value(0, "depth", "N", "Show only N levels of calls", [&](std::string_view text) {
      options_.depth = to_count(text, 1, analysis::flow::kDeepestCut);
    });
    table.text(0, "from", "FUNCTION", "Show only the calls of FUNCTION", options_.code.from);
    input_.declare_choice(table);
    table.flag(0, "lines", "Show each source line that runs, with its text", options_.lines);
    table.value(0, "tail", "N", "Show only each thread's last N lines, and the calls around them",
                [&](std::string_view text) { tail_ = to_count(text, 1); });
    table.flag(0, "plt", "Show PLT stubs and the loader's lazy binding", options_.plt);
    table.flag(0, "kernel", "Show system calls and interrupts, and kernel code if it is traced",
               options_.kernel);
    table.flag(0, "diff", "Show where the runs in two recordings first part", diff_);
    table.flag(0, "libraries", "With --diff, compare the system's libraries too", libraries_);
    table.flag(0, "pager", "On a terminal, show the tree in a pager (the default)", pages_);
    input_.declare_search(table);

    display_.declare_names(table);
  }

  int run(Arguments operands) override {
    options_.code.filter = input_.request.code;
    options_.code.is_mine = input_.chosen().naming.is_mine;
    options_.code.short_names = display_.appearance().short_names;
    int status = 0;
    with_threads(input_.threads, [&] { status = run_with_threads(operands); });
    return status;
  }

 private:
  int run_with_threads(Arguments operands) {
    if (diff_) return compare(operands);
    if (libraries_) fail("--libraries goes with --diff");
    if (operands.empty()) {
      show(input_.only_path());
      return 0;
    }
    if (!input_.request.paths.empty()) fail("give a command or -i, not both");
    const FileDescriptor file = create_unnamed_file();
    const std::string path = fmt::format("/proc/self/fd/{}", file.get());
    const int status = record_into(path, operands);
    show(path);
    return status;
  }

  void show(const std::string& path) {
    Progress progress;
    const auto recording = input_.request.open(path, profile::TraceView::kPath, diagnostics);
    const flow::Flow calls(recording->read_trace(progress), options_, input_.request.samples,
                           diagnostics, progress);
    progress.finish();
    if (calls.threads().empty())
      fail("the trace has no branches{}", input_.request.samples.covers_every_thread()
                                              ? ""
                                              : " of the threads given to --tid, --pid or --comms");
    if (calls.is_empty() && !options_.code.from.empty() && !options_.code.prunes())
      fail("the trace has no call of {}", options_.code.from);
    const Pager pager(pages_ && is_on_terminal());
    text::print_flow(calls, tail_, input_.sources(), diagnostics);
    profile::warn_of_losses(*recording, diagnostics);
  }

  // As with diff, the status is 1 if they differ.
  int compare(Arguments files) {
    if (files.size() != 2 || !input_.request.paths.empty())
      fail("--diff takes two recordings, after all options");
    if (!input_.request.samples.covers_every_thread() || options_.code.prunes() || tail_ ||
        options_.lines || options_.depth != flow::kAnyDepth)
      fail("--diff cannot go with --tid, other filters, --mine, --tail, --lines or --depth");
    Progress progress;
    const auto first = input_.request.open(files[0], profile::TraceView::kPath, diagnostics);
    const auto second = input_.request.open(files[1], profile::TraceView::kPath, diagnostics);
    trace::Trace& first_trace = first->read_trace(progress);
    trace::Trace& second_trace = second->read_trace(progress);
    progress.begin("Comparing");
    const flow::Diff diff(first_trace, second_trace, options_.code, libraries_, diagnostics);
    progress.finish();
    profile::warn_of_losses(*first, diagnostics);
    profile::warn_of_losses(*second, diagnostics);
    if (!diff.parting() && diff.common_branches() == 0)
      fail("the traces have no branches to compare{}",
           options_.code.from.empty() ? "" : " in " + options_.code.from);
    text::print_flow_diff(diff, {files[0], files[1]}, input_.sources(), diagnostics);
    return diff.parting() || diff.threads()[0].size() != diff.threads()[1].size();
  }

  InputOptions input_;
  flow::Options options_;
  DisplayOptions display_;
  u64 tail_ = 0;
  bool pages_ = true;
  bool diff_ = false;
  bool libraries_ = false;
};

}  // namespace

extern const CommandInfo kFlowCommand = {"flow", "Show the exact path of a run as a tree of calls",
                                         "[COMMAND... | --diff A B]",
                                         "backtrail flow --from main -- ./program\n"
                                         "backtrail flow -i perf.data --tail 30 --lines\n"
                                         "backtrail flow --diff good.data bad.data",
                                         make_command<FlowCommand>};

}  // namespace bt::cli
