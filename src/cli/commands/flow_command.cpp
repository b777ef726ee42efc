#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/error.h"
#include "base/parallel.h"
#include "cli/command.h"
#include "cli/display_options.h"
#include "cli/input_options.h"
#include "cli/target_options.h"
#include "cli/trace_options.h"
#include "record/recorder.h"
#include "views/text/flow_text.h"

namespace bt::cli {
namespace {

namespace flow = analysis::flow;

constexpr u64 kLinesBeforeCrash = 20;
constexpr u64 kBranchesBeforeCrash = 1'000'000;

// Returns the command's exit status.
int record_into(const std::string& path, record::RecordOptions options) {
  Diagnostics at_once(&Diagnostic::print);
  options.events = {"branches:u"};
  options.sampling.period = 1;
  options.branch_source = record::BranchSource::kSoftware;
  options.output = {.path = path, .quiet = true, .fill_build_id_cache = false};
  options.output.diagnostics = &at_once;
  // The recorder takes over Ctrl-C, which should work again while the trace is shown.
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  const int status = record::record(options);
  pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
  return status;
}

bool is_recording(const std::string& path) {
  constexpr std::string_view kMagic = "PERFILE2";
  const FileDescriptor file = open_regular_file(path);
  std::string start(kMagic.size(), '\0');
  return file && read(file.get(), start.data(), start.size()) > 0 && start == kMagic;
}

class FlowCommand : public Command {
 public:
  void declare(OptionTable& table) override {
    table.stop_at_first_operand();
    declare_all(table);
  }

  int run(Arguments operands) override {
    // What follows a command is its own, but options may follow a recording.
    std::vector<std::string> files;
    if (diff_ || (!operands.empty() && is_recording(operands[0]))) {
      OptionTable table;
      declare_all(table);
      files = table.parse(std::exchange(operands, {}));
    }
    recording_.target.command.assign(operands.begin(), operands.end());
    options_.code.filter = input_.request.code;
    options_.code.is_mine = input_.chosen().naming.is_mine;
    options_.code.short_names = display_.appearance().short_names;
    check_options();
    int status = 0;
    with_threads(input_.threads, [&] { status = diff_ ? compare(files) : record_and_show(files); });
    return status;
  }

 private:
  void declare_all(OptionTable& table) {
    input_.declare_files(table);
    table.value('p', "attach", "PIDS",
                "Trace running processes, until Ctrl-C or while COMMAND runs",
                add_tasks_to(recording_.target.processes));
    declare_flight_recorder(table, recording_);
    table.value(0, "depth", "N", "Show only N levels of calls", [&](std::string_view text) {
      options_.depth = to_count(text, 1, analysis::flow::kDeepestCut);
    });
    table.text(0, "from", "FUNCTION", "Show only the calls of FUNCTION", options_.code.from);
    input_.declare_choice(table);
    table.flag(0, "lines", "Show each source line that runs, with its text", options_.lines);
    table.value(0, "tail", "N", "Show only each thread's last N lines, and the calls around them",
                [&](std::string_view text) { options_.tail = to_count(text, 1); });
    table.flag(0, "cost", "Give each call its instructions, and its time in system calls",
               options_.cost);
    table.value(
        0, "slowest", "N",
        "Show the costs of all calls of the --from function, and what sets the N costliest apart",
        [&](std::string_view text) { slowest_ = to_count(text, 1, 1000); });
    table.value('s', "sort", "KEY", "With --slowest, go by instructions (the default) or syscalls",
                [&](std::string_view key) {
                  if (key != "instructions" && key != "syscalls")
                    fail("'{}' is not instructions or syscalls", key);
                  measure_ = key == "syscalls" ? Measure::kSystemCalls : Measure::kInstructions;
                });
    table.flag(0, "crash", "Show the signal, the stack and the last lines of a crash", crash_);
    table.flag(0, "plt", "Show PLT stubs and the loader's lazy binding", options_.plt);
    table.flag(0, "kernel", "Show system calls and interrupts, and kernel code if it is traced",
               options_.kernel);
    table.flag(0, "diff", "Show where the runs in two recordings part and meet again", diff_);
    table.flag(0, "libraries", "With --diff or --crash, take in the system's libraries too",
               libraries_);
    table.flag(0, "pager", "On a terminal, show the tree in a pager (the default)", pages_);
    input_.declare_search(table);
    display_.declare_names(table);
  }

  bool records() const {
    return !recording_.target.command.empty() || recording_.target.attaches();
  }

  void check_options() {
    const bool shapes_tree = options_.code.prunes() || options_.lines || options_.cost ||
                             options_.depth != flow::kAnyDepth;
    if (diff_ + crash_ + (slowest_ > 0) > 1) fail("give only one of --diff, --crash and --slowest");
    if (libraries_ && !diff_ && !crash_) fail("--libraries goes with --diff or --crash");
    if (measure_ && !slowest_) fail("--sort goes with --slowest");
    if (!records() &&
        (recording_.trace_last || !recording_.trigger.empty() || recording_.slower_than))
      fail("--last, --trigger and --slower-than need a command, or -p");
    if (diff_ && (!input_.request.samples.covers_every_thread() || shapes_tree || options_.tail ||
                  records()))
      fail(
          "--diff cannot go with -p, --tid, other filters, --mine, --tail, --lines, --cost or "
          "--depth");
    if (crash_ && (shapes_tree || !options_.code.from.empty()))
      fail("--crash cannot go with --from, filters on code, --mine, --lines, --cost or --depth");
    if (slowest_ && options_.code.from.empty()) options_.code.from = recording_.trigger;
    if (slowest_ && options_.code.from.empty()) fail("--slowest needs --from FUNCTION");
    if (slowest_ && (shapes_tree || options_.tail))
      fail("--slowest cannot go with filters on code, --mine, --tail, --lines, --cost or --depth");
  }

  int record_and_show(Arguments files) {
    auto& paths = input_.request.paths;
    paths.insert(paths.end(), files.begin(), files.end());
    if (!records()) {
      show(input_.only_path());
      return 0;
    }
    if (!paths.empty()) fail("give a command or -p, or else a recording, not both");
    if (crash_ && !recording_.trace_last) recording_.trace_last = kBranchesBeforeCrash;
    const FileDescriptor file = create_unnamed_file();
    const std::string path = fmt::format("/proc/self/fd/{}", file.get());
    const int status = record_into(path, recording_);
    show(path);
    return status;
  }

  void show(const std::string& path) {
    Progress progress;
    const auto recording = input_.request.open(path, profile::TraceView::kPath, diagnostics);
    trace::Trace& trace = recording->read_trace(progress);
    if (crash_)
      show_crashes(trace, progress);
    else if (slowest_)
      show_slowest(trace, progress);
    else
      show_tree(trace, progress);
    profile::warn_of_losses(*recording, diagnostics);
  }

  void require_threads(size_t count) const {
    if (count) return;
    if (!input_.request.samples.covers_every_thread())
      fail("the trace has no branches of the threads given to --tid, --pid or --comms");
    fail("the trace has no branches{}",
         recording_.target.attaches() ? ": the program was waiting all the time" : "");
  }

  void show_tree(trace::Trace& trace, Progress& progress) {
    profile::SampleFilter threads = input_.request.samples;
    if (options_.code.from.empty() && !options_.tail && threads.covers_every_thread() &&
        !options_.code.prunes()) {
      for (const auto& [tid, notes] : trace.notes()) {
        if (!notes.slow_call) continue;
        threads.tids.insert(tid);
        options_.cost = options_.only_slow_call = true;
      }
    }
    const flow::Flow calls(trace, options_, threads, diagnostics, progress);
    progress.finish();
    require_threads(calls.threads().size());
    if (calls.is_empty() && !options_.code.from.empty() && !options_.code.prunes())
      fail("the trace has no call of {}", options_.code.from);
    const Pager pager(pages_ && is_on_terminal());
    text::print_flow(calls, input_.sources(), diagnostics);
  }

  void show_slowest(trace::Trace& trace, Progress& progress) {
    const flow::SlowestCalls calls(trace, options_, slowest_,
                                   measure_.value_or(Measure::kInstructions),
                                   input_.request.samples, diagnostics, progress);
    progress.finish();
    require_threads(calls.threads().size());
    if (!calls.whole_calls())
      fail("the trace has no {}call of {}", calls.partial_calls() ? "whole " : "",
           options_.code.from);
    if (measure_ == Measure::kSystemCalls && !calls.has_times())
      fail("the trace does not say how long its system calls took");
    const Pager pager(pages_ && is_on_terminal());
    text::print_slowest_calls(calls, input_.sources(), diagnostics);
  }

  void show_crashes(trace::Trace& trace, Progress& progress) {
    if (!options_.tail) options_.tail = kLinesBeforeCrash;
    const flow::Crashes crashes(trace, options_, libraries_, input_.request.samples, diagnostics,
                                progress);
    progress.finish();
    if (crashes.all().empty() && records())
      return diagnostics.note("no signal has ended the program");
    if (crashes.all().empty())
      fail("the trace tells of no fault or fatal signal; --tail N shows how its threads end");
    text::print_crashes(crashes, input_.sources(), diagnostics);
  }

  // As with diff, the status is 1 if they differ.
  int compare(Arguments files) {
    if (files.size() != 2 || !input_.request.paths.empty()) fail("--diff takes two recordings");
    Progress progress;
    const auto first = input_.request.open(files[0], profile::TraceView::kPath, diagnostics);
    const auto second = input_.request.open(files[1], profile::TraceView::kPath, diagnostics);
    trace::Trace& first_trace = first->read_trace(progress);
    trace::Trace& second_trace = second->read_trace(progress);
    const flow::Diff diff(first_trace, second_trace, options_.code, libraries_, diagnostics,
                          progress);
    progress.finish();
    profile::warn_of_losses(*first, diagnostics);
    profile::warn_of_losses(*second, diagnostics);
    if (diff.partings().empty() && diff.common_branches() == 0)
      fail("the traces have no branches to compare{}",
           options_.code.from.empty() ? "" : " in " + options_.code.from);
    text::print_flow_diff(diff, {files[0], files[1]}, input_.sources(), diagnostics);
    return !diff.partings().empty() || diff.threads()[0].size() != diff.threads()[1].size();
  }

  using Measure = flow::SlowestCalls::Measure;

  InputOptions input_;
  flow::Options options_;
  DisplayOptions display_;
  record::RecordOptions recording_;
  size_t slowest_ = 0;
  std::optional<Measure> measure_;
  bool pages_ = true;
  bool diff_ = false;
  bool crash_ = false;
  bool libraries_ = false;
};

}  // namespace

extern const CommandInfo kFlowCommand = {
    "flow", "Show the exact path of a run as a tree of calls", "[COMMAND... | FILE | --diff A B]",
    "backtrail flow --from main --cost -- ./program\n"
    "backtrail flow -p PID --from handle --slowest 3 sleep 2\n"
    "backtrail flow -p PID --trigger handle --slower-than 5ms\n"
    "backtrail flow --crash -- ./program\n"
    "backtrail flow --diff good.data bad.data",
    make_command<FlowCommand>};

}  // namespace bt::cli
