#include "analysis/doctor/diagnose.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/display_options.h"
#include "cli/input_options.h"
#include "views/text/branches_text.h"
#include "views/text/header_text.h"
#include "views/tui/session.h"
#include "views/tui/terminal.h"

namespace bt::cli {
namespace {

using Style = analysis::ChainOptions::Style;
using Value = text::ChainStyle::Value;

constexpr u64 kMaxColumnWidth = 4096;

template <class T>
std::optional<T> word_among(std::string_view word,
                            std::initializer_list<std::pair<std::string_view, T>> choices) {
  for (const auto& [name, value] : choices)
    if (name.starts_with(word)) return value;
  return std::nullopt;
}

u64 to_nanoseconds(std::string_view text) {
  const std::optional<u64> time = parse_duration(text);
  if (!time || *time == 0) fail("'{}' is no time that ends in s, ms, us or ns", text);
  return *time;
}

class ReportCommand final : public Command {
 public:
  void declare(OptionTable& options) override;

  int run(Arguments) override {
    const text::Appearance appearance = display_.appearance();
    text::ReportPlan& given = choices_.given;
    given.style.columns.colour = given.style.chains.colour = appearance.colour;
    given.analysis.labels.short_names = appearance.short_names;
    given.analysis.labels.full_paths = input_.full_paths;
    choices_.is_on_terminal = is_on_terminal();
    const profile::Request request = input_.chosen();
    choices_.is_for_browsing = wants_ui();
    if (choices_.is_for_browsing)
      tui::run({request, choices_, input_.threads, input_.sources(), appearance, syntax_},
               diagnostics);
    else
      with_threads(input_.threads, [&] {
        header_only_ || statistics_ ? print_about(request) : print_entries(request);
      });
    return 0;
  }

 private:
  void parse_call_graph(std::string_view text);
  void declare_columns(OptionTable& options);
  void declare_chains(OptionTable& options);

  bool wants_ui() const {
    const bool is_for_text = choices_.header || header_only_ || statistics_ ||
                             choices_.total_cycles || choices_.given.style.quiet ||
                             !choices_.given.style.columns.separator.empty();
    const bool is_possible = is_on_terminal() && tui::Terminal::is_usable();
    if (!ui_) return is_possible && !is_for_text;
    if (*ui_ && is_for_text)
      fail("--tui does not go with --header, --header-only, --stats, --total-cycles, -q or -t");
    if (*ui_ && !is_possible) fail("--tui: the output is not a terminal that can show it");
    return *ui_;
  }

  void print_about(const profile::Request& request) {
    for (const std::string& path : request.paths) {
      Progress progress;
      const auto recording = request.open(path, profile::TraceView::kNone, diagnostics);
      TextBuffer header;
      if (choices_.header || header_only_) text::print_header(recording->reader().header(), header);
      header.flush();
      if (header_only_) continue;
      text::print_statistics(*recording, progress);
      profile::warn_of_losses(*recording, diagnostics);
    }
  }

  void print_entries(const profile::Request& request) {
    Progress progress;
    TextBuffer header;
    std::optional<text::ReportPlan> planned;
    const auto needs_of = [&](const stream::Recording& recording) {
      if (choices_.header) text::print_header(recording.reader().header(), header);
      if (!planned) planned = choices_.plan_for(recording, request, diagnostics);
      return planned->needs;
    };
    const profile::Profile profile =
        load(request, choices_.trace_view(), needs_of, diagnostics, progress);
    const text::ReportPlan& plan = planned.value();
    if (std::ranges::none_of(profile.totals, &profile::Weight::samples)) {
      progress.finish();
      header.flush();
      return diagnostics.warn("{}", why_no_samples(request, profile));
    }
    progress.begin("Merging");
    if (choices_.total_cycles) return print_blocks(profile, plan, header, progress);
    const analysis::Report report = analysis::make_report(profile, plan.analysis);
    progress.finish();

    const Pager pager(display_.wants_pager());
    header.flush();
    text::print_report(report, plan.style);
    if (!request.code.empty() && diagnostics.all().empty() &&
        std::ranges::all_of(report.tables, [](const auto& table) { return table.entries.empty(); }))
      diagnostics.warn("no entry passes the filters");
    if (!plan.style.quiet) doctor::warn_of_unknowns(profile, diagnostics);
  }

  void print_blocks(const profile::Profile& profile, const text::ReportPlan& plan,
                    TextBuffer& header, Progress& progress) const {
    const auto tables = analysis::find_block_costs(profile, plan.analysis.filter);
    progress.finish();
    if (tables.empty())
      fail(
          "{} has no cycle counts in its branch stacks; Intel CPUs record them from Skylake on, "
          "and `record --twice` anywhere",
          profile.inputs[0].name);
    const Pager pager(display_.wants_pager());
    header.flush();
    text::print_block_costs(tables, {profile, plan.analysis.labels.short_names}, plan.analysis,
                            plan.style.quiet);
  }

  InputOptions input_;
  DisplayOptions display_;
  text::ReportChoices choices_;
  std::optional<bool> ui_;
  isa::Syntax syntax_ = isa::Syntax::kAtt;
  bool header_only_ = false;
  bool statistics_ = false;
};

void ReportCommand::parse_call_graph(std::string_view text) {
  choices_.chains_asked_for = true;
  bool has_threshold = false;
  for (const std::string_view word : split(text, ",")) {
    if (const auto style = word_among<Style>(word, {{"graph", Style::kGraph},
                                                    {"flat", Style::kFlat},
                                                    {"fractal", Style::kFractal},
                                                    {"folded", Style::kFolded},
                                                    {"none", Style::kNone}}))
      choices_.given.analysis.chains.style = *style;
    else if (const auto callers = word_among<bool>(word, {{"caller", true}, {"callee", false}}))
      choices_.callers_first = callers;
    else if (const auto lines = word_among<bool>(
                 word, {{"function", false}, {"address", true}, {"srcline", true}}))
      choices_.chain_lines = lines;
    else if (const auto value = word_among<Value>(word, {{"percent", Value::kPercent},
                                                         {"period", Value::kPeriod},
                                                         {"count", Value::kCount}}))
      choices_.given.style.chains.value = *value;
    else if (word == "branch")
      choices_.chains_with_branches = true;
    else if (!parse_double(word))
      fail("'{}' is no style, order, key, value or threshold", word);
    else if (!std::exchange(has_threshold, true))
      choices_.chain_threshold = to_percent(word);
    else if (const u64 limit = to_count(word))
      choices_.given.style.chains.most_branches = limit;
  }
}

void ReportCommand::declare_columns(OptionTable& options) {
  options.value('s', "sort", "KEYS", "Tell entries apart by: " + text::field_names(),
                [this](std::string_view text) { choices_.sort.parse(text); });
  options.value('F', "fields", "KEYS", "The columns, from the same keys",
                [this](std::string_view text) { choices_.fields.parse(text); });
  options.flag('n', "show-nr-samples", "Add a column of sample counts", choices_.show_samples);
  options.flag(0, "show-total-period", "Add a column of periods", choices_.show_period);
  options.text('t', "field-separator", "TEXT", "Put this between columns",
               choices_.given.style.columns.separator);
  options.value(
      'w', "column-widths", "LIST", "Give the columns these widths", [this](std::string_view list) {
        for (const std::string_view width : split(list, ","))
          choices_.given.style.columns.widths.push_back(to_count(width, 0, kMaxColumnWidth));
      });
  options.flag('H', "hierarchy", "Nest the entries, a level for each key",
               choices_.given.analysis.hierarchy);
  options.flag(0, "group", "Show events side by side", choices_.group);
  options.value(0, "percent-limit", "PERCENT", "Leave out entries and chains below this",
                [this](std::string_view text) {
                  choices_.chain_threshold = choices_.given.analysis.percent_limit =
                      to_percent(text);
                });
  options.value(0, "percentage", "BASE", "absolute, or relative to what passes the filters",
                [this](std::string_view text) {
                  if (text != "relative" && text != "absolute")
                    fail("'{}' is not relative or absolute", text);
                  choices_.given.analysis.relative_percentages = text == "relative";
                });
  options.value(
      0, "time-quantum", "TIME", "The step of the key `time` (default 100ms)",
      [this](std::string_view text) { input_.request.time_quantum = to_nanoseconds(text); });
}

void ReportCommand::declare_chains(OptionTable& options) {
  options.add(
      {'g', "call-graph", Option::Kind::kValueOrDefault, "WORDS",
       "Any of: graph, fractal, flat, folded or none; a threshold in percent; a limit; caller or "
       "callee; function, address or srcline; branch; percent, period or count",
       [this](std::string_view text) { parse_call_graph(text); },
       [this] { choices_.given.analysis.chains.style = Style::kNone; }});
  options.flag('G', "inverted", "Start chains at the outermost caller", choices_.callers_first);
  options.flag(0, "children",
               "Count callees' cost towards their callers (default with call chains)",
               choices_.children);
  input_.declare_chains(options);
  options.flag(0, "fold-recursion",
               "Show direct recursion as one node with a count (default on a terminal)",
               choices_.folds_recursion);
  options.value('p', "parent", "REGEX", "Tell entries apart by their innermost caller that matches",
                [this](std::string_view text) { choices_.parent = text; });
  options.flag('x', "exclude-other", "Leave out samples without such a caller",
               choices_.given.analysis.excludes_other);
}

void ReportCommand::declare(OptionTable& options) {
  input_.declare_files(options);
  input_.declare_samples(options);
  input_.request.time_quantum = to_nanoseconds("100ms");
  declare_columns(options);
  declare_chains(options);
  declare_line_numbers(options, "absolute",
                       [this](auto how) { choices_.given.analysis.labels.numbering = how; });
  display_.declare(options);
  options.flag('b', "branch-stack",
               "Count recorded branches, not samples (default with branch stacks)",
               choices_.branch_stack);
  options.flag(0, "branch-history", "Show the branches that led to each line",
               choices_.branch_history);
  options.flag(0, "total-cycles", "List blocks of code by the cycles that they took",
               choices_.total_cycles);
  options.flag(0, "header", "Begin with the recording's header", choices_.header);
  options.flag(0, "header-only", "Print only that header", header_only_);
  options.flag(0, "stats", "Count the records of each type", statistics_);
  options.flag('q', "quiet", "Print only the entries", choices_.given.style.quiet);
  options.toggle(0, "stdio", "Print the report as text (the default, except on a terminal)",
                 [this](bool as_text) { ui_ = !as_text; });
  options.flag(0, "tui", "Browse the report in the terminal", ui_);
  declare_syntax(options, syntax_);
  options.unsupported(
      "D:dump-raw-trace I:show-info m:modules T:threads "
      "U:hide-unresolved v:verbose addr2line addr2line-style asm-raw demangle-kernel "
      "disable-order group-sort-idx gtk ignore-callees ignore-vmlinux latency mem-mode "
      "mmaps ns objdump parallelism percent-type prefix-strip pretty raw-trace samples "
      "show-cpu-utilization show-on-off-events show-ref-call-graph showcpuutilization "
      "skip-empty socket-filter switch-off switch-on symbol-filter tasks unwind-style");
}

}  // namespace

extern const CommandInfo kReportCommand = {
    "report", "Show where the samples fell, and by which paths", "",
    "backtrail report --no-children -s dso,sym,srcline -g address\n"
    "backtrail report -s addr,sym -g none\n"
    "backtrail report --branch-history",
    make_command<ReportCommand>};

}  // namespace bt::cli
