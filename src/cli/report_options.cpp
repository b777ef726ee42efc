// The options of `report`. report_plan.cpp works out what they mean for a recording.
#include "cli/report_options.h"

#include "base/error.h"
#include "base/text.h"

namespace bt::cli {
namespace {

using Style = analysis::ChainOptions::Style;
using Value = output::ChainStyle::Value;

constexpr u64 kMaxColumnWidth = 4096;

template <class T>
std::optional<T> word_among(std::string_view word,
                            std::initializer_list<std::pair<std::string_view, T>> choices) {
  for (const auto& [name, value] : choices)
    if (name.starts_with(word)) return value;
  return std::nullopt;
}

u64 to_nanoseconds(std::string_view text) {
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto unit =
      word_among<u64>(trim(text.substr(digits)),
                      {{"ns", 1}, {"us", 1000}, {"ms", 1'000'000}, {"s", 1'000'000'000}});
  if (!unit) fail("'{}' does not end in s, ms, us or ns", text);
  return to_count(text.substr(0, digits), 1, UINT64_MAX / *unit) * *unit;
}

std::string field_names() {
  std::string names;
  for (const analysis::FieldInfo& info : analysis::all_fields()) append_item(names, info.name);
  return names;
}

}  // namespace

void ReportChoices::FieldList::parse(std::string_view text) {
  extends_default = text.starts_with('+');
  fields.clear();
  for (const std::string_view name : split(text.substr(extends_default), ", {}")) {
    const std::optional<analysis::Field> field = analysis::field_named(name);
    if (!field)
      throw Unsupported(fmt::format("the key '{}' is not supported; use {}", name, field_names()));
    fields.push_back(*field);
  }
  if (fields.empty()) fail("no key is given");
}

void ReportChoices::parse_call_graph(std::string_view text) {
  chains_asked_for_ = true;
  bool has_threshold = false;
  for (const std::string_view word : split(text, ",")) {
    if (const auto style = word_among<Style>(word, {{"graph", Style::kGraph},
                                                    {"flat", Style::kFlat},
                                                    {"fractal", Style::kFractal},
                                                    {"folded", Style::kFolded},
                                                    {"none", Style::kNone}}))
      plan_.analysis.chains.style = *style;
    else if (const auto callers = word_among<bool>(word, {{"caller", true}, {"callee", false}}))
      callers_first_ = callers;
    else if (const auto lines = word_among<bool>(
                 word, {{"function", false}, {"address", true}, {"srcline", true}}))
      chain_lines_ = lines;
    else if (const auto value = word_among<Value>(word, {{"percent", Value::kPercent},
                                                         {"period", Value::kPeriod},
                                                         {"count", Value::kCount}}))
      plan_.style.chains.value = *value;
    else if (word == "branch")
      chains_with_branches_ = true;
    else if (!parse_double(word))
      fail("'{}' is no style, order, key, value or threshold", word);
    else if (!std::exchange(has_threshold, true))
      chain_threshold_ = to_percent(word);
    else if (const u64 limit = to_count(word))
      plan_.style.chains.most_branches = limit;
  }
}

void ReportChoices::declare_columns(OptionTable& options) {
  options.value('s', "sort", "KEYS", "Tell entries apart by: " + field_names(),
                [this](std::string_view text) { sort_.parse(text); });
  options.value('F', "fields", "KEYS", "The columns, from the same keys",
                [this](std::string_view text) { fields_.parse(text); });
  options.flag('n', "show-nr-samples", "Add a column of sample counts", show_samples_);
  options.flag(0, "show-total-period", "Add a column of periods", show_period_);
  options.text('t', "field-separator", "TEXT", "Put this between columns",
               plan_.style.columns.separator);
  options.value('w', "column-widths", "LIST", "Give the columns these widths",
                [this](std::string_view list) {
                  for (const std::string_view width : split(list, ","))
                    plan_.style.columns.widths.push_back(to_count(width, 0, kMaxColumnWidth));
                });
  options.flag('H', "hierarchy", "Nest the entries, a level for each key",
               plan_.analysis.hierarchy);
  options.flag(0, "group", "Show events side by side", group_);
  options.value(0, "percent-limit", "PERCENT", "Leave out entries and chains below this",
                [this](std::string_view text) {
                  chain_threshold_ = plan_.analysis.percent_limit = to_percent(text);
                });
  options.value(0, "percentage", "BASE", "absolute, or relative to what passes the filters",
                [this](std::string_view text) {
                  if (text != "relative" && text != "absolute")
                    fail("'{}' is not relative or absolute", text);
                  plan_.analysis.relative_percentages = text == "relative";
                });
  options.value(0, "time-quantum", "TIME", "The step of the key `time` (default 100ms)",
                [this](std::string_view text) { time_quantum_ = to_nanoseconds(text); });
}

void ReportChoices::declare_chains(OptionTable& options) {
  options.add(
      {'g', "call-graph", Option::Kind::kValueOrDefault, "WORDS",
       "Any of: graph, fractal, flat, folded or none; a threshold in percent; a limit; caller or "
       "callee; function, address or srcline; branch; percent, period or count",
       [this](std::string_view text) { parse_call_graph(text); },
       [this] { plan_.analysis.chains.style = Style::kNone; }});
  options.flag('G', "inverted", "Start chains at the outermost caller", callers_first_);
  options.flag(0, "children",
               "Count callees' cost towards their callers (default with call chains)", children_);
  options.flag(0, "inline", "Treat inlined functions as functions (the default)",
               plan_.symbolize.inlines);
  options.flag(0, "fold-recursion",
               "Show direct recursion as one node with a count (default on a terminal)",
               folds_recursion_);
  options.value(0, "mine", "PATH", "Charge each sample to its innermost frame under this folder",
                [this](std::string_view path) {
                  if (path.empty()) fail("the path is empty");
                  mine_.emplace_back(path);
                });
  options.value(0, "max-stack", "N", "Read at most N return addresses of each chain",
                [this](std::string_view text) { plan_.collect.most_frames = to_count(text); });
  options.value('p', "parent", "REGEX", "Tell entries apart by their innermost caller that matches",
                [this](std::string_view text) { parent_ = text; });
  options.flag('x', "exclude-other", "Leave out samples without such a caller",
               plan_.analysis.excludes_other);
  options.flag(0, "stitch-lbr", "Extend hardware call stacks from earlier samples",
               plan_.collect.stream.stitch_call_stacks);
}

void ReportChoices::declare(OptionTable& options) {
  input.declare(options);
  input.declare_trace(options);
  declare_columns(options);
  declare_chains(options);
  declare_line_numbers(options, "absolute",
                       [this](auto how) { plan_.analysis.labels.numbering = how; });
  display.declare(options);
  sources.declare(options);
  filters_.declare(options, 'd');
  options.flag('b', "branch-stack",
               "Count recorded branches, not samples (default with branch stacks)", branch_stack_);
  options.flag(0, "branch-history", "Show the branches that led to each line", branch_history_);
  options.flag(0, "total-cycles", "List blocks of code by the cycles that they took", total_cycles);
  options.flag(0, "header", "Begin with the recording's header", header);
  options.flag(0, "header-only", "Print only that header", header_only);
  options.flag(0, "stats", "Count the records of each type", statistics);
  options.flag('q', "quiet", "Print only the entries", plan_.style.quiet);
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

}  // namespace bt::cli
