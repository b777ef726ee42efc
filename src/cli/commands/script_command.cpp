#include <unistd.h>

#include "analysis/doctor/diagnose.h"
#include "base/error.h"
#include "base/parallel.h"
#include "cli/command.h"
#include "cli/display_options.h"
#include "cli/input_options.h"
#include "views/script/script.h"
#include "views/text/header_text.h"

namespace bt::cli {
namespace {

using script::ScriptOptions;

class ScriptCommand final : public Command {
 public:
  void declare(OptionTable& options) override {
    // It comes first, so that the letter is its own and not that of --force.
    options.add({'f', "", Option::Kind::kValueOrDefault, "FIELDS",
                 "With fields, the older spelling of -F; without, --force",
                 [this](std::string_view list) {
                   if (!list.empty()) fields_.apply(list);
                 },
                 nullptr, script::FieldChoice::is_field_list});
    input_.declare_files(options);
    input_.declare_samples(options, 0);
    display_.declare_names(options);
    options.value('F', "fields", "[KIND:]FIELDS",
                  "What to print, or with + and - what to change, for all events or those of the "
                  "kind hw, sw, trace, cache, raw or break: " +
                      script::field_names(),
                  [this](std::string_view list) { fields_.apply(list); });
    declare_chains(options);
    declare_extras(options);
    declare_line_numbers(options, "absolute", [this](analysis::LineNumbering how) {
      options_.relative_lines = how != analysis::LineNumbering::kAbsolute;
      options_.absolute_lines = how != analysis::LineNumbering::kRelative;
    });
    options.unsupported(
        "a:all-cpus d:debug-mode D:dump-raw-trace g:gen-script I:show-info L:Latency l:list "
        "s:script v:verbose addr-range addr2line call-ret-trace call-trace demangle-kernel "
        "dlarg dlfilter dump-unsorted-raw-trace graph-function guest-code guestkallsyms "
        "guestmodules guestmount guestvmlinux insn-trace list-dlfilters max-blocks "
        "merge-callchains per-event-dump show-bpf-events show-cgroup-events "
        "show-namespace-events show-on-off-events show-round-events show-text-poke-events "
        "stop-bt switch-off switch-on unwind-style xed");
  }

  int run(Arguments) override {
    with_threads(input_.threads, [this] { read_and_print(); });
    return 0;
  }

 private:
  void declare_chains(OptionTable& options) {
    options.toggle('G', "hide-call-graph", "Print no call chains",
                   [this](bool hides) { options_.call_chains = !hides; });
    input_.declare_chains(options);
    options.flag(0, "show-kernel-path", "Name the kernel by the path of the vmlinux in use",
                 options_.kernel_path);
    choose(options, "user-only", "Leave out branches that have an end in the kernel",
           options_.levels, ScriptOptions::Levels::kUserOnly);
    choose(options, "kernel-only", "Print only those", options_.levels,
           ScriptOptions::Levels::kKernelOnly);
  }

  void declare_extras(OptionTable& options) {
    options.flag(0, "ns", "Print times to the nanosecond", options_.nanoseconds);
    choose(options, "reltime", "Count times from the first line", options_.clock,
           ScriptOptions::Clock::kSinceFirst);
    choose(options, "deltatime", "Count times from the previous line", options_.clock,
           ScriptOptions::Clock::kSincePrevious);
    options.flag(0, "header", "Begin with the recording's header", header_);
    options.flag(0, "header-only", "Print only that header", header_only_);
    options.flag(0, "show-mmap-events", "Also print mappings", options_.mmap_events);
    options.flag(0, "show-task-events", "Also print forks, exits and new names",
                 options_.task_events);
    options.flag(0, "show-lost-events", "Also print losses", options_.lost_events);
    options.flag(0, "show-switch-events", "Also print context switches", options_.switch_events);
  }

  // One of several switches that exclude each other. The first value of T stands for none.
  template <class T>
  static void choose(OptionTable& options, std::string name, std::string help, T& target, T value) {
    options.toggle(0, std::move(name), std::move(help), [&target, value](bool on) {
      if (on && target != T() && target != value) fail("it contradicts an earlier option");
      if (on || target == value) target = on ? value : T();
    });
  }

  void read_and_print() {
    const profile::Request request = input_.chosen();
    const std::shared_ptr<stream::Recording> opened = request.open(
        input_.only_path(), header_only_ ? profile::TraceView::kNone : profile::TraceView::kList,
        diagnostics);
    stream::Recording& recording = *opened;
    TextBuffer header;
    if (header_ || header_only_) text::print_header(recording.reader().header(), header);
    if (header_only_) return header.flush();

    options_.fields = fields_.for_events(recording.header(), options_.call_chains);
    options_.samples = request.samples_of(recording);
    options_.code = input_.request.code;
    options_.is_mine = request.naming.is_mine;
    options_.inlines = request.naming.inlines;
    options_.most_frames = request.most_frames;
    options_.stream.stitch_call_stacks = request.stitches_call_stacks;
    options_.short_names = display_.appearance().short_names;
    options_.forgets_exited_threads =
        !recording.header().features.contains(perfdata::Feature::kAuxtrace);
    options_.demangle = request.naming.demangle;
    options_.full_paths = input_.full_paths;
    header.flush();
    // Where the lines go to a terminal, or may through a pager, they are progress enough.
    Progress progress(!isatty(STDOUT_FILENO) && lseek(STDOUT_FILENO, 0, SEEK_CUR) >= 0);
    std::optional<profile::Survey> survey;
    if (std::ranges::any_of(options_.fields,
                            [](auto fields) { return fields & script::field::kSymbol; }))
      survey.emplace(recording, profile::CollectOptions{
                                    .needs = options_.call_chains ? profile::need::kChains : 0,
                                    .filter = options_.samples,
                                    .most_frames = options_.most_frames});
    script::print_script(recording, options_, survey ? &*survey : nullptr, diagnostics, progress);
    profile::warn_of_losses(recording, diagnostics);
    if (survey) doctor::warn_of_unknowns(profile_of(opened, *survey, progress), diagnostics);
  }

  InputOptions input_;
  DisplayOptions display_;
  script::FieldChoice fields_;
  ScriptOptions options_;
  bool header_ = false;
  bool header_only_ = false;
};

}  // namespace

extern const CommandInfo kScriptCommand = {
    "script", "Print each sample or branch, as `perf script` does", "",
    "backtrail script --no-inline\n"
    "backtrail script -F ip,addr,sym,symoff,dso --user-only\n"
    "backtrail script -F +srcline --time 10%/2",
    make_command<ScriptCommand>};

}  // namespace bt::cli
