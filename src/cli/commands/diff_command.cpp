#include "analysis/doctor/diagnose.h"
#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "base/whole_file.h"
#include "cli/command.h"
#include "cli/display_options.h"
#include "cli/input_options.h"
#include "views/diff/diff.h"

namespace bt::cli {
namespace {

using diff::BothSides;
using diff::kNew;
using diff::kOld;

// Errors end with 1.
constexpr int kRegression = 2;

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
    options.value(0, "fail-above", "PERCENT",
                  "End with status 2 if the total or a function grew by more, beyond noise",
                  [this](std::string_view text) { fail_above_ = to_growth(text); });
    options.text('e', "event", "NAME", "Only this event", event_);
    input_.declare_samples(options);
    input_.declare_chains(options);
    display_.declare_names(options);
  }

  int run(Arguments operands) override {
    paths_.assign(operands.begin(), operands.end());
    if (paths_.empty()) paths_ = {"perf.data.old", "perf.data"};
    if (paths_.size() != 2) fail("diff takes two recordings, OLD and NEW");
    if (paths_[kOld] == "-" && paths_[kNew] == "-") fail("standard input can be read only once");
    if (json_ && limit_) fail("--limit does not apply to --json, which has every row");
    if (svg_ == "-") fail("--svg needs a file: the tables go to standard output");
    refuse_to_overwrite(svg_, paths_);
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
  diff::Subject read(const std::string& path, std::optional<diff::RecordedBranches>& branches,
                     Progress& progress) {
    using namespace profile::need;
    profile::Request request = input_.chosen();
    request.paths = {path};
    const profile::Needs of_branches = tables_.branches.value_or(true) ? kTransfers | kRanges : 0;
    const profile::Profile side = select_one_event(
        load(request, kSource | of_branches | (children_ || !svg_.empty() ? kChains : 0),
             diagnostics, progress),
        event_, diagnostics);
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
           paths_[kOld], a.name, paths_[kNew], b.name);
    for (const auto flag : {perfdata::AttrFlag::kExcludeKernel, perfdata::AttrFlag::kExcludeUser})
      if (a.attr.is(flag) != b.attr.is(flag))
        diagnostics.warn("only one of the recordings samples {} code",
                         flag == perfdata::AttrFlag::kExcludeUser ? "user" : "kernel");
  }

  int compare() {
    std::optional<WholeFile> picture;
    if (!svg_.empty()) picture.emplace(svg_);
    Progress progress;
    BothSides<std::optional<diff::RecordedBranches>> branches;
    const BothSides<diff::Subject> subjects{read(paths_[kOld], branches[kOld], progress),
                                            read(paths_[kNew], branches[kNew], progress)};
    require_like_events(subjects);
    const BothSides<analysis::StackSum> totals{diff::total_of(subjects[kOld]),
                                               diff::total_of(subjects[kNew])};
    for (const diff::Side side : diff::kSides)
      if (!totals[side].weight.period)
        fail("no sample of {} passes the filters", subjects[side].inputs[0].name);

    progress.begin("Comparing");
    const diff::Matcher matcher({&subjects[kOld], &subjects[kNew]}, input_.full_paths);
    const diff::Scale scale(totals, shares_);
    diff::Diff result{subjects, scale, scale.judge(totals, 1), children_};
    result.functions = compare_costs(subjects, matcher, scale, {false, children_});
    if (tables_.lines) result.lines = compare_costs(subjects, matcher, scale, {true, children_});
    if (branches[kOld] && branches[kNew])
      result.branches = diff::compare_branches(
          {std::move(*branches[kOld]), std::move(*branches[kNew])}, matcher, input_.full_paths);
    const std::vector<std::string> failures = regressions(result);
    if (!tables_.functions) result.functions.reset();

    TextBuffer out;
    if (picture) {
      print_flame_graph(result, display_.may_shorten_names(), out);
      picture->drain(out);
      picture->commit();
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

  std::vector<std::string> regressions(const diff::Diff& result) const {
    std::vector<std::string> failures;
    const auto check = [&](std::string_view what, const diff::Change& change) {
      if (fail_above_ && !change.is_noise && change.percent() > *fail_above_ + 1e-9)
        failures.push_back(fmt::format("{} grew by {:.2f}% of the {}total, which is above {}%",
                                       what, change.percent(), shares_ ? "" : "old ",
                                       *fail_above_));
    };
    check("the whole", result.total);
    for (const diff::CostRow& row : *result.functions)
      check(describe(row.names.latest()), row.change);
    return failures;
  }

  InputOptions input_;
  std::vector<std::string> paths_;
  DisplayOptions display_;
  std::string event_;
  Tables tables_;
  std::optional<size_t> limit_;
  std::optional<double> fail_above_;
  std::string svg_;
  bool shares_ = false;
  bool children_ = false;
  bool json_ = false;
};

}  // namespace

extern const CommandInfo kDiffCommand = {
    "diff", "Show what changed between two recordings, even of different builds", "[OLD NEW]",
    "backtrail diff before.data after.data\n"
    "backtrail diff --by line --svg change.svg before.data after.data\n"
    "backtrail diff --fail-above 5 main.data patch.data",
    make_command<DiffCommand>};

}  // namespace bt::cli
