#include "analysis/diff/gate.h"
#include "analysis/doctor/diagnose.h"
#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "base/whole_file.h"
#include "cli/command.h"
#include "cli/display_options.h"
#include "cli/input_options.h"
#include "views/diff/diff.h"
#include "views/web/comparison_page.h"

namespace bt::cli {
namespace {

using diff::BothSides;
using diff::kNew;
using diff::kOld;

// Errors end with 1.
constexpr int kRegression = 2;
// What explains less of a regression than this share is not named.
constexpr double kLeastCause = 0.05;

class DiffCommand final : public Command {
 public:
  void declare(OptionTable& options) override {
    options.value(0, "by", "LIST", "The tables: function, line, branch (default: all)",
                  [this](std::string_view list) { parse_tables(list); });
    options.flag(0, "shares", "Compare shares of each total, for runs of unequal length", shares_);
    options.flag(0, "children", "Count callees' cost towards their callers", children_);
    options.value('n', "limit", "N", "Print N rows of each table (default 20)",
                  [this](std::string_view text) { limit_ = to_count(text); });
    options.flag(0, "json", "Print JSON, with every row", json_);
    options.text(0, "svg", "FILE", "Also write a differential flame graph", svg_);
    options.text('o', "output", "FILE", "Also write a web report of before and after", page_);
    // It has no opposite, since --source names a directory.
    options.add({0, "no-source", Option::Kind::kFlag, "", "Leave the text of sources out of that",
                 [this](std::string_view) { with_source_ = false; }});
    options.value(0, "fail-above", "PERCENT",
                  "End with status 2 if the whole grew by more, beyond the machine's noise",
                  [this](std::string_view text) { fail_above_ = to_growth(text); });
    options.value(0, "fail-function-above", "PERCENT",
                  "The same if any function grew by more of the total, beyond sampling noise",
                  [this](std::string_view text) { function_limit_ = to_growth(text); });
    options.text('e', "event", "NAME", "Only this event", event_);
    input_.declare_samples(options);
    input_.declare_chains(options);
    display_.declare_names(options);
  }

  int run(Arguments operands) override {
    // perf's -o takes the number of a column to sort by.
    if (!page_.empty() && !page_.ends_with(".html"))
      throw Unsupported("-o writes a web report, and takes a name that ends in .html");
    choose_paths(operands);
    if (json_ && limit_) fail("--limit does not apply to --json, which has every row");
    if (svg_ == "-") fail("--svg needs a file: the tables go to standard output");
    if (!with_source_ && page_.empty()) fail("--no-source applies only to the web report of -o");
    for (const auto& paths : paths_)
      for (const std::string& output : {svg_, page_}) refuse_to_overwrite(output, paths);
    int status = 0;
    with_threads(input_.threads, [&] { status = compare(); });
    return status;
  }

 private:
  struct Tables {
    bool functions = true;
    bool lines = true;
    std::optional<bool> branches;  // if both recordings have them
  };

  void choose_paths(Arguments operands) {
    const auto versus = std::ranges::find(operands, "vs");
    if (operands.empty())
      paths_ = {{{"perf.data.old"}, {"perf.data"}}};
    else if (operands.size() == 2)
      paths_ = {{{operands[0]}, {operands[1]}}};
    else if (versus != operands.end())
      paths_ = {{{operands.begin(), versus}, {versus + 1, operands.end()}}};
    if (paths_[kOld].empty() || paths_[kNew].empty())
      throw Unsupported(
          "diff takes two recordings, OLD and NEW, or several a side: OLD... vs NEW...");
    if (std::ranges::count(operands, "-") > 1) fail("standard input can be read only once");
  }

  static double to_growth(std::string_view text) {
    const auto percent = parse_double(text.substr(0, text.size() - text.ends_with('%')));
    if (!percent || *percent < 0) fail("'{}' is not a percentage", text);
    return *percent;
  }

  void parse_tables(std::string_view list) {
    tables_ = {false, false, false};
    const std::vector<std::string_view> words = split(list, ",");
    if (words.empty()) fail("no table is given");
    for (const std::string_view word : words) {
      if (word == "function")
        tables_.functions = true;
      else if (word == "line")
        tables_.lines = true;
      else if (word == "branch")
        tables_.branches = true;
      else
        fail("'{}' is not function, line or branch", word);
    }
  }

  // Adds the side's branches, if it has any.
  diff::Subject read(const std::vector<std::string>& paths,
                     std::optional<diff::RecordedBranches>& branches, Progress& progress) {
    using namespace profile::need;
    profile::Request request = input_.chosen();
    request.paths = paths;
    const profile::Needs of_branches =
        tables_.branches.value_or(true) ? kTransfers | kRanges | kMisses : 0;
    const auto needs_of = [&](const stream::Recording& recording) {
      const bool is_read_again = recording.trace_samples() && paths.size() == 1 &&
                                 !request.itrace && request.can_read_again();
      return kSource | kInputs | (is_read_again ? 0 : of_branches) |
             (children_ || !svg_.empty() || !page_.empty() ? kChains : 0);
    };
    const profile::Profile side = select_one_event(
        load(request, profile::TraceView::kInstructions, needs_of, diagnostics, progress), event_,
        diagnostics);
    const std::string& name = side.inputs[0].name;
    if (!side.total().samples) fail("{} has no samples", name);

    const profile::Profile edges =
        !of_branches ? side
                     : load_trace_again(request, side, profile::TraceView::kBranches, of_branches,
                                        diagnostics, progress)
                           .value_or(side);
    if (!edges.transfers.empty())
      branches = {edges,
                  analysis::merge_by_source(analysis::find_branch_sites(edges), side.naming,
                                            request.code, progress),
                  std::max(1.0, profile::ratio(edges.branch_totals[edges.chosen_event],
                                               edges.total().samples)
                                    .value_or(1)),
                  edges.event().attr.has_paths()};
    if (tables_.branches.value_or(false) && !branches)
      fail("{} has no branches to compare; record them with `backtrail record -b`", name);
    return select(side, {.code = request.code});
  }

  void require_like_events(const BothSides<diff::Subject>& subjects) {
    const perfdata::Event& a = subjects[kOld].event();
    const perfdata::Event& b = subjects[kNew].event();
    const bool count_the_same = (a.attr.is_clock() && b.attr.is_clock()) || a.name == b.name ||
                                (a.attr.type == b.attr.type && a.attr.config == b.attr.config);
    if (!count_the_same && !shares_)
      fail("{} counts {} and {} counts {}; choose an event with --event, or compare --shares",
           paths_[kOld][0], a.name, paths_[kNew][0], b.name);
    for (const auto flag : {perfdata::AttrFlag::kExcludeKernel, perfdata::AttrFlag::kExcludeUser})
      if (a.attr.is(flag) != b.attr.is(flag))
        diagnostics.warn("only one of the recordings samples {} code",
                         flag == perfdata::AttrFlag::kExcludeUser ? "user" : "kernel");
  }

  int compare() {
    std::optional<WholeFile> picture;
    if (!svg_.empty()) picture.emplace(svg_);
    std::optional<WholeFile> page;
    if (!page_.empty()) page.emplace(page_);
    Progress progress;
    BothSides<std::optional<diff::RecordedBranches>> branches;
    const BothSides<diff::Subject> subjects{read(paths_[kOld], branches[kOld], progress),
                                            read(paths_[kNew], branches[kNew], progress)};
    require_like_events(subjects);
    const diff::Scale scale(subjects, shares_);
    const BothSides<analysis::StackSum>& totals = scale.totals();
    for (const diff::Side side : diff::kSides)
      if (!totals[side].weight.period)
        fail("no sample of {} passes the filters", subjects[side].inputs[0].name);

    progress.begin("Comparing");
    source::Finder sources(input_.sources());
    const diff::Matcher matcher(
        {&subjects[kOld], &subjects[kNew]}, input_.full_paths,
        tables_.lines || branches[kOld] || fail_above_ || page ? &sources : nullptr);
    diff::Diff result{subjects, scale, scale.judge(totals, 1), children_};
    result.functions = compare_costs(subjects, matcher, scale, {false, children_});
    if (tables_.lines) result.lines = compare_costs(subjects, matcher, scale, {true, children_});
    if (branches[kOld] && branches[kNew])
      result.branches = diff::compare_branches(
          {std::move(*branches[kOld]), std::move(*branches[kNew])}, matcher, input_.full_paths);
    std::vector<std::string> failures = functions_above_limit(result);
    if (fail_above_ &&
        judge_whole(subjects, scale, compare_costs(subjects, matcher, scale, {}), failures))
      name_grown_lines(compare_costs(subjects, matcher, scale, {.by_line = true}), failures);
    if (!tables_.functions) result.functions.reset();

    TextBuffer out;
    if (picture) {
      print_flame_graph(result, display_.may_shorten_names(), out);
      picture->drain(out);
      picture->commit();
    }
    if (page) {
      Diagnostics unknowns;
      for (const diff::Subject& side : subjects) doctor::warn_of_unknowns(side, unknowns);
      for (const Diagnostic& each : diagnostics.all()) unknowns.add(each.kind, each.text);
      web::write_comparison({subjects, scale, matcher, sources, with_source_,
                             input_.filters_in_words(), unknowns.all()},
                            *page);
      page->commit();
    }
    progress.finish();
    json_ ? print_json(result, out)
          : print_text(result, limit_.value_or(20), display_.appearance().short_names, out);
    try {
      out.flush();
    } catch (const OutputClosed&) {
      if (failures.empty()) throw;  // the verdict outlives a reader that has gone
    }
    for (const diff::Subject& side : subjects) doctor::warn_of_unknowns(side, diagnostics);
    for (const std::string& failure : failures) diagnostics.note("{}", failure);
    return failures.empty() ? 0 : kRegression;
  }

  // Whether it regressed.
  bool judge_whole(const BothSides<diff::Subject>& subjects, const diff::Scale& scale,
                   const std::vector<diff::CostRow>& functions,
                   std::vector<std::string>& failures) {
    const diff::Gate gate = judge_growth(subjects, scale, functions, *fail_above_);
    const std::string growth = fmt::format("the whole grew by {:.2f}%{}", gate.percent,
                                           gate.is_relative ? " against its typical function" : "");
    if (gate.verdict == diff::Verdict::kUndecided) {
      const bool has_several = paths_[kOld].size() > 1 || paths_[kNew].size() > 1;
      diagnostics.warn(
          "{}, but the machine's speed could be the cause, and timing alone cannot tell. {} "
          "would: diff OLD... vs NEW...",
          growth,
          has_several ? "More recordings a side" : "Five recordings a side, made in turns,");
    }
    if (gate.verdict != diff::Verdict::kRegressed) return false;
    failures.push_back(fmt::format("{}, which is above {}%", growth, *fail_above_));
    for (const diff::CostRow* cause : gate.causes)
      if (cause == gate.causes[0] || cause->change.percent() >= kLeastCause * gate.percent)
        failures.push_back(growth_of(*cause));
    return true;
  }

  void name_grown_lines(const std::vector<diff::CostRow>& lines,
                        std::vector<std::string>& failures) const {
    constexpr size_t kMostLines = 3;
    std::vector<const diff::CostRow*> grown;
    for (const diff::CostRow& row : lines)
      if (const double percent = row.change.percent();
          row.names.latest().line && !row.change.is_noise && percent > 0 &&
          grown.size() < kMostLines &&
          (grown.empty() || percent >= kLeastCause * grown[0]->change.percent()))
        grown.push_back(&row);
    for (const diff::CostRow* row : grown) {
      const diff::CodeName& name = row->names.latest();
      failures.push_back(fmt::format("{}:{} in {} grew by {:.2f}% of the {}total", name.file,
                                     name.line, name.function, row->change.percent(),
                                     shares_ ? "" : "old "));
    }
  }

  std::string growth_of(const diff::CostRow& row) const {
    return fmt::format("{} grew by {:.2f}% of the {}total", describe(row.names.latest()),
                       row.change.percent(), shares_ ? "" : "old ");
  }

  std::vector<std::string> functions_above_limit(const diff::Diff& result) const {
    std::vector<std::string> failures;
    for (const diff::CostRow& row : *result.functions)
      if (function_limit_ && !row.change.is_noise && row.change.percent() > *function_limit_ + 1e-9)
        failures.push_back(fmt::format("{}, which is above {}%", growth_of(row), *function_limit_));
    return failures;
  }

  InputOptions input_;
  BothSides<std::vector<std::string>> paths_;
  DisplayOptions display_;
  std::string event_;
  Tables tables_;
  std::optional<size_t> limit_;
  std::optional<double> fail_above_;
  std::optional<double> function_limit_;
  std::string svg_;
  std::string page_;
  bool with_source_ = true;
  bool shares_ = false;
  bool children_ = false;
  bool json_ = false;
};

}  // namespace

extern const CommandInfo kDiffCommand = {
    "diff", "Show what changed between two recordings, even of different builds",
    "[OLD NEW | OLD... vs NEW...]",
    "backtrail diff before.data after.data\n"
    "backtrail diff -o report.html before.data after.data\n"
    "backtrail diff --by line --svg change.svg before.data after.data\n"
    "backtrail diff --fail-above 5 main-*.data vs patch-*.data",
    make_command<DiffCommand>};

}  // namespace bt::cli
