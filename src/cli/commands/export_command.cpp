#include <unistd.h>

#include "analysis/doctor/diagnose.h"
#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/compiler_profiles.h"
#include "cli/display_options.h"
#include "cli/input_options.h"
#include "formats/perfdata/time_span.h"
#include "profile/core_kinds.h"
#include "views/export/formats.h"
#include "views/web/page.h"

namespace bt::cli {
namespace {

enum class Format : u8 {
  kHtml,
  kFolded,
  kSvg,
  kPprof,
  kFirefox,
  kTrace,
  kForCompiler,
  kJsonl,
  kCallgrind
};
using enum Format;
using profile::TraceView;
using CompilerFormat = CompilerProfiles::Format;
namespace need = profile::need;

struct FormatInfo {
  Format format;
  std::string_view name;
  std::string_view ending;  // of a file name that implies it
  profile::Needs needs = 0;
  bool holds_all_events = false;
  bool suits_a_terminal = false;
  CompilerFormat for_compiler = {};
};

constexpr profile::Needs kStacks = need::kChains | need::kComm | need::kInlines;
constexpr profile::Needs kStacksByLine = kStacks | need::kLines;
constexpr profile::Needs kCountedRanges = need::kTransfers | need::kRanges;
constexpr profile::Needs kWithMisses = kCountedRanges | need::kMisses;
constexpr FormatInfo kFormats[] = {
    {kHtml, "html", ".html"},
    {kFolded, "folded", ".folded", kStacks, false, true},
    {kSvg, "svg", ".svg", kStacks},
    {kPprof, "pprof", ".pb.gz", kStacksByLine, true},
    {kFirefox, "firefox", "",
     kStacksByLine | need::kInputs | need::kPid | need::kTid | need::kTime},
    {kTrace, "trace"},
    {kForCompiler, "gcov", ".afdo", kCountedRanges, true, false, CompilerFormat::kGcov},
    {kForCompiler, "llvm", "", kCountedRanges, true, true, CompilerFormat::kLlvm},
    {kForCompiler, "go", "", kCountedRanges, true, false, CompilerFormat::kGo},
    {kForCompiler, "fdata", ".fdata", kWithMisses, true, true, CompilerFormat::kFdata},
    {kForCompiler, "bolt", "", kWithMisses, true, true, CompilerFormat::kBolt},
    {kForCompiler, "llvm-profgen", "", kCountedRanges, true, true, CompilerFormat::kProfgen},
    {kJsonl, "jsonl", ".jsonl", kStacksByLine | need::kHosts, true, true},
    {kCallgrind, "callgrind", ".callgrind", need::kChains | need::kSource, false, true}};

std::string format_names() {
  std::string names;
  for (const FormatInfo& info : kFormats) append_item(names, info.name);
  return names;
}

class ExportCommand final : public Command {
 public:
  void declare(OptionTable& options) override {
    options.value(0, "format", "FORMAT", "One of " + format_names(), [this](std::string_view name) {
      format_ = std::ranges::find(kFormats, name, &FormatInfo::name);
      if (format_ == std::end(kFormats)) fail("'{}' is not one of {}", name, format_names());
    });
    options.text('o', "output", "FILE", "Write this file (default: standard output)", output_);
    input_.declare_files(options);
    compiler_.declare(options);
    options.flag(0, "branches", "jsonl: a row for each edge, not for each stack", branches_);
    options.text(0, "label", "TEXT", "jsonl: put this in the column `label` of each row", label_);
    options.flag(0, "lines", "folded, svg: tell the lines of a function apart", lines_);
    // It has no opposite, since --source names a directory.
    options.add({0, "no-source", Option::Kind::kFlag, "", "html: leave the text of sources out",
                 [this](std::string_view) { with_source_ = false; }});
    options.text(0, "from", "FUNCTION", "trace: only the calls of FUNCTION", calls_.code.from);
    options.value(0, "depth", "N", "trace: only N levels of calls", [this](std::string_view text) {
      calls_.depth = to_count(text, 1, analysis::flow::kDeepestCut);
    });
    options.flag(
        0, "cost",
        "trace: give each call its instructions and its time in system calls (the default)", cost_);
    options.text('e', "event", "NAME", "Only this event", event_);
    input_.declare_samples(options);
    input_.declare_chains(options);
    display_.declare_names(options);
  }

  int run(Arguments operands) override {
    input_.request.paths.insert(input_.request.paths.end(), operands.begin(), operands.end());
    request_ = input_.chosen();
    choose_format();
    check_options();
    refuse_to_overwrite(output_, request_.paths);
    if (!format_->suits_a_terminal && output_ == "-" && isatty(STDOUT_FILENO)) refuse_terminal();
    if (is_one_of({kForCompiler})) {
      with_threads(input_.threads, [&] { write_for_compiler(); });
      return 0;
    }
    WholeFile file(output_);
    if (!format_->suits_a_terminal && file.is_terminal()) refuse_terminal();
    with_threads(input_.threads, [&] {
      is_one_of({kTrace})  ? write_calls(file)
      : is_one_of({kHtml}) ? write_page(file)
                           : read_and_write(file);
    });
    return 0;
  }

 private:
  bool is_one_of(std::initializer_list<Format> formats) const {
    return std::ranges::count(formats, format_->format);
  }

  [[noreturn]] void refuse_terminal() const {
    fail("--format {} is not for a terminal; name a file with -o", format_->name);
  }

  void choose_format() {
    for (const FormatInfo& info : kFormats)
      if (!format_ && !info.ending.empty() && output_.ends_with(info.ending)) format_ = &info;
    if (!format_) fail("--format is missing; use one of {}", format_names());
  }

  void check_options() const {
    const auto allow = [&](bool given, std::string_view option, std::initializer_list<Format> in) {
      if (given && !is_one_of(in)) fail("{} does not apply to --format {}", option, format_->name);
    };
    allow(compiler_.names_binaries(), "-x", {kForCompiler});
    if (format_->name != "gcov") allow(compiler_.names_gcc(), "--gcc", {});
    allow(branches_, "--branches", {kJsonl});
    allow(!label_.empty(), "--label", {kJsonl});
    allow(lines_, "--lines", {kFolded, kSvg});
    allow(!with_source_, "--no-source", {kHtml});
    // They also tell --mine where the sources are now.
    allow(!input_.sources().directories.empty() && !request_.naming.is_mine, "--source", {kHtml});
    allow(!input_.sources().prefixes.empty() && !request_.naming.is_mine, "--prefix", {kHtml});
    allow(cost_.has_value(), "--cost", {kTrace});
    allow(!calls_.code.from.empty(), "--from", {kTrace});
    allow(calls_.depth != analysis::flow::kAnyDepth, "--depth", {kTrace});
    const bool chooses_samples = !request_.times.empty() || !request_.samples.cpus.empty() ||
                                 !event_.empty() || request_.itrace || !request_.reads_trace ||
                                 !request_.naming.demangle || !request_.naming.inlines ||
                                 request_.stitches_call_stacks || request_.most_frames != SIZE_MAX;
    if (is_one_of({kTrace}) && (request_.paths.size() > 1 || chooses_samples))
      fail(
          "--format trace takes one recording, and only --from, --depth, --tid and the other "
          "filters of `flow` choose from it");
    if (output_.empty()) fail("-o needs a file name");
  }

  // Each moment of a trace holds thousands of instructions, so a timeline can have only a few.
  u64 time_step_of(const stream::Recording& recording) const {
    constexpr u64 kSteps = 32;
    constexpr u64 kStepOfPipe = 100'000'000;
    if (!recording.trace_samples() || request_.itrace) return 1;
    if (!request_.can_read_again()) return kStepOfPipe;
    const perfdata::TimeSpan span = perfdata::measure_span(recording.reader().name());
    const profile::SampleFilter filter = request_.samples_of(recording);
    u64 length = filter.times.empty() ? span.length() : 0;
    for (const auto [first, last] : filter.times)
      length += std::clamp(last, span.first, span.last) - std::clamp(first, span.first, span.last);
    return length / kSteps + 1;
  }

  profile::Profile read_chosen(Progress& progress) {
    const bool of_branches = is_one_of({kForCompiler}) || branches_;
    const auto needs_of = [&](const stream::Recording& recording) {
      if (of_branches) profile::require_branch_stacks(recording);
      if (format_->needs & need::kTime) request_.time_quantum = time_step_of(recording);
      if (branches_) return need::kBranchSites | need::kSource | need::kHosts;
      return format_->needs | (lines_ ? need::kLines : 0);
    };
    const profile::Profile loaded =
        load(request_, of_branches ? TraceView::kBranches : TraceView::kInstructions, needs_of,
             diagnostics, progress);
    // pprof shows one event at a time. A row of jsonl says which kind of core it is of.
    const profile::Profile of_event = !format_->holds_all_events || !event_.empty()
                                          ? select_one_event(loaded, event_, diagnostics)
                                      : is_one_of({kPprof}) ? join_kinds_of_core(loaded)
                                                            : loaded;
    profile::Profile chosen = branches_ ? of_event : select(of_event, {.code = request_.code});
    if (of_branches ? chosen.transfers.empty() : chosen.stacks.empty()) {
      const auto what =
          fmt::format("there are no {} to export from {}", of_branches ? "branches" : "samples",
                      request_.paths.size() == 1 ? chosen.inputs[0].name : "the recordings");
      // An idle host's share of a table is no rows.
      if (!is_one_of({kFolded, kJsonl})) throw Error(what);
      diagnostics.warn("{}", what);
    }
    return chosen;
  }

  void write_for_compiler() {
    Progress progress;
    compiler_.open(output_, request_);
    compiler_.write(format_->for_compiler, read_chosen(progress), diagnostics, progress);
  }

  void read_and_write(WholeFile& file) {
    Progress progress;
    const profile::Profile chosen = read_chosen(progress);
    if (file.is_terminal()) progress.finish();
    progress.begin("Writing");
    write(chosen, file);
    file.commit();
    progress.finish();
    doctor::warn_of_unknowns(chosen, diagnostics);
  }

  void write_calls(WholeFile& file) {
    Progress progress;
    const auto recording = request_.open(request_.paths[0], TraceView::kPath, diagnostics);
    calls_.cost = cost_.value_or(true);
    calls_.code.filter = request_.code;
    calls_.code.is_mine = request_.naming.is_mine;
    const analysis::flow::Flow flow(recording->read_trace(progress), calls_, request_.samples,
                                    diagnostics, progress);
    if (flow.is_empty()) fail("there are no calls to export from {}", recording->reader().name());
    progress.begin("Writing");
    exports::write_trace_events(flow, file, diagnostics);
    file.commit();
    progress.finish();
    profile::warn_of_losses(*recording, diagnostics);
  }

  void write_page(WholeFile& file) {
    Progress progress;
    const web::Page page = web::read_page(
        {request_, event_, input_.sources(), with_source_, input_.filters_in_words()}, diagnostics,
        progress);
    progress.begin("Writing");
    web::write_page(page, file, progress);
    file.commit();
    progress.finish();
    doctor::warn_of_unknowns(page.samples, diagnostics);
  }

  void write(const profile::Profile& chosen, WholeFile& file) {
    const flame::FlameOptions names{lines_, input_.full_paths};
    switch (format_->format) {
      case kFolded:
        return exports::write_folded(chosen, names,
                                     output_ == "-" && display_.appearance().short_names, file);
      case kSvg:
        return exports::write_flame_graph(chosen, names, display_.may_shorten_names(), file);
      case kPprof:
        return exports::write_pprof(chosen, file);
      case kFirefox:
        return exports::write_firefox(chosen, file);
      case kCallgrind:
        return exports::write_callgrind(chosen, file);
      case kJsonl:
        if (!branches_) return exports::write_stack_rows(chosen, label_, file);
        return exports::write_branch_rows(chosen, request_.code, label_, file);
      case kTrace:  // these have their own ways
      case kHtml:
      case kForCompiler:
        return;
    }
  }

  InputOptions input_;
  DisplayOptions display_;
  CompilerProfiles compiler_;
  profile::Request request_;
  analysis::flow::Options calls_;
  std::optional<bool> cost_;
  const FormatInfo* format_ = nullptr;
  std::string event_;
  std::string output_ = "-";
  std::string label_;

  bool branches_ = false;
  bool lines_ = false;
  bool with_source_ = true;
};

}  // namespace

extern const CommandInfo kExportCommand = {
    "export", "Write a web report, or a profile for another tool", "[RECORDING...]",
    "backtrail export -o report.html\n"
    "backtrail export --format pprof -o cpu.pb.gz host1.data host2.data\n"
    "backtrail export --format gcov -x ./program -o program.afdo\n"
    "backtrail export --format llvm -o profiles/",
    make_command<ExportCommand>};

}  // namespace bt::cli
