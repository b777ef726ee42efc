#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "base/whole_file.h"
#include "cli/command.h"
#include "cli/merged_input.h"
#include "cli/warnings.h"
#include "diff/diff.h"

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
    reader_.declare(options);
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
    with_threads(reader_.input.threads, [&] { status = compare(); });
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

  struct Read {
    merge::MergedProfile merged;
    std::optional<merge::MergedProfile> edges;  // of a trace
    diff::Subject subject;
    std::optional<diff::RecordedBranches> branches;
  };

  diff::RecordedBranches branches_of(const diff::Subject& subject, Progress& progress) const {
    const profile::Profile& profile = subject.merged->profile;
    return {analysis::merge_by_source(merge::branch_sites_of(*subject.merged), reader_.naming(),
                                      reader_.filters.code, progress),
            std::max(1.0, static_cast<double>(profile.branch_totals[subject.event]) /
                              static_cast<double>(profile.totals[subject.event].samples)),
            subject.merged->events[subject.event].attr.has_paths()};
  }

  void read(const std::string& path, Read& side, Progress& progress) const {
    Reading reading;
    reading.collect.call_chains = children_ || !svg_.empty();
    const bool wants_branches = tables_.branches.value_or(true);
    if (wants_branches) reading.keep_branches();
    side.merged = reader_.read({&path, 1}, reading, progress);
    side.subject = reader_.keep_one_event(side.merged);
    const std::string& name = side.merged.inputs[0].name;
    if (!side.merged.profile.totals[side.subject.event].samples) fail("{} has no samples", name);
    if (wants_branches)
      side.edges = reader_.read_trace_again({&path, 1}, side.merged,
                                            profile::TraceChoice::View::kBranches, progress);
    const diff::Subject edges = side.edges ? narrowed_to_trace(*side.edges) : side.subject;
    if (edges.has_branches()) side.branches = branches_of(edges, progress);
    if (tables_.branches.value_or(false) && !side.branches)
      fail("{} has no branches to compare; record them with `backtrail record -b`", name);
    merge::keep_code(side.merged.profile, reader_.filters.code);
  }

  void require_like_events(const BothSides<diff::Subject>& subjects) const {
    const merge::Event& a = subjects[kOld].described();
    const merge::Event& b = subjects[kNew].described();
    const bool count_the_same = (a.is_clock() && b.is_clock()) || a.name == b.name ||
                                (a.attr.type == b.attr.type && a.attr.config == b.attr.config);
    if (!count_the_same && !shares_)
      fail("{} counts {} and {} counts {}; choose an event with --event, or compare --shares",
           paths_[kOld], a.name, paths_[kNew], b.name);
    for (const auto flag : {perfdata::AttrFlag::kExcludeKernel, perfdata::AttrFlag::kExcludeUser})
      if (a.attr.is(flag) != b.attr.is(flag))
        warn("only one of the recordings samples {} code",
             flag == perfdata::AttrFlag::kExcludeUser ? "user" : "kernel");
  }

  int compare() const {
    std::optional<WholeFile> picture;
    if (!svg_.empty()) picture.emplace(svg_);
    Progress progress;
    BothSides<Read> sides;
    for (const diff::Side side : diff::kSides) read(paths_[side], sides[side], progress);
    const BothSides<diff::Subject> subjects{sides[kOld].subject, sides[kNew].subject};
    require_like_events(subjects);
    const BothSides<merge::StackSum> totals{diff::total_of(subjects[kOld]),
                                            diff::total_of(subjects[kNew])};
    for (const diff::Side side : diff::kSides)
      if (!totals[side].weight.period)
        fail("no sample of {} passes the filters", sides[side].merged.inputs[0].name);

    progress.begin("Comparing");
    const diff::Matcher matcher({&sides[kOld].merged.profile, &sides[kNew].merged.profile},
                                reader_.input.full_paths);
    const diff::Scale scale(totals, shares_);
    diff::Diff result{subjects, scale, scale.judge(totals, 1), children_};
    result.functions = compare_costs(subjects, matcher, scale, {false, children_});
    if (tables_.lines) result.lines = compare_costs(subjects, matcher, scale, {true, children_});
    if (sides[kOld].branches && sides[kNew].branches)
      result.branches = diff::compare_branches(
          {std::move(*sides[kOld].branches), std::move(*sides[kNew].branches)}, matcher,
          reader_.input.full_paths);
    const std::vector<std::string> failures = regressions(result);
    if (!tables_.functions) result.functions.reset();

    TextBuffer out;
    if (picture) {
      print_flame_graph(result, out);
      picture->drain(out);
      picture->commit();
    }
    progress.finish();
    json_ ? print_json(result, out) : print_text(result, limit_.value_or(20), out);
    try {
      out.flush();
    } catch (const OutputClosed&) {
      if (failures.empty()) throw;  // the verdict outlives a reader that has gone
    }
    for (const Read& side : sides) warn_of_unknowns(side.merged.profile);
    for (const std::string& failure : failures) print_diagnostic(failure);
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

  MergedInput reader_;
  std::vector<std::string> paths_;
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
