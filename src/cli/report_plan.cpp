#include <regex.h>

#include "base/error.h"
#include "cli/report_options.h"
#include "source/own_code.h"

namespace bt::cli {
namespace {

using analysis::Field;
using analysis::FieldSource;
using analysis::info_of;
using analysis::ReportKind;
using enum analysis::Field;
using Style = analysis::ChainOptions::Style;

constexpr const char* kDefaultParent = "^sys_|^do_page_fault";

bool has(const std::vector<Field>& fields, Field field) {
  return std::ranges::count(fields, field);
}

void append(std::vector<Field>& fields, const std::vector<Field>& more) {
  for (const Field field : more)
    if (!has(fields, field)) fields.push_back(field);
}

bool is_of_branches(Field field) { return info_of(field).source >= FieldSource::kBranchSource; }

bool any_event(const profile::Recording& recording, bool (perfdata::Attr::*property)() const) {
  return std::ranges::any_of(recording.header().events, [&](const perfdata::Event& event) {
    return (event.attr.*property)();
  });
}

std::vector<Field> default_keys(ReportKind kind) {
  if (kind == ReportKind::kBranches) return {kComm, kDsoFrom, kSymbolFrom, kSymbolTo, kCycles};
  if (kind == ReportKind::kBranchHistory) return {kSourceLine, kSymbol, kDso};
  return {kComm, kDso, kSymbol};
}

std::function<bool(const std::string&)> matcher(const std::string& pattern) {
  auto compiled = std::make_unique<regex_t>();
  if (regcomp(compiled.get(), pattern.c_str(), REG_EXTENDED | REG_NOSUB) != 0)
    fail("--parent: '{}' is not a regular expression", pattern);
  const std::shared_ptr<regex_t> regex(compiled.release(), [](regex_t* done) {
    regfree(done);
    delete done;
  });
  return [regex](const std::string& name) {
    return regexec(regex.get(), name.c_str(), 0, nullptr, 0) == 0;
  };
}

}  // namespace

void require_branch_stacks(const profile::Recording& recording) {
  if (!any_event(recording, &perfdata::Attr::has_branch_history))
    fail(
        "{} has no branch stacks; record them with `backtrail record -b`, or `perf record -b` "
        "where "
        "the CPU has the hardware; add -g for call chains",
        recording.reader().name());
}

bool ReportChoices::has_branch_keys() const {
  return std::ranges::any_of(sort_.fields, is_of_branches) ||
         std::ranges::any_of(fields_.fields, is_of_branches);
}

profile::TraceChoice ReportChoices::trace_choice() const {
  using View = profile::TraceChoice::View;
  if (statistics || header_only) return {View::kNone};
  if (branch_history_ || chains_with_branches_) return input.trace_choice(View::kHistories);
  const bool of_branches = total_cycles || branch_stack_.value_or(has_branch_keys());
  return input.trace_choice(of_branches ? View::kBranches : View::kInstructions);
}

ReportKind ReportChoices::choose_kind(const profile::Recording& recording) const {
  const bool has_branches = any_event(recording, &perfdata::Attr::has_branch_history);
  const bool names_branch_keys = has_branch_keys();
  if (branch_history_ || total_cycles || branch_stack_.value_or(names_branch_keys))
    require_branch_stacks(recording);
  if (total_cycles && (branch_history_ || !branch_stack_.value_or(true) || !sort_.fields.empty() ||
                       !fields_.fields.empty()))
    fail("--total-cycles has its own columns and order, and takes no -s, -F or other view");
  const bool wants_history = branch_history_ || (chains_with_branches_ && has_branches);
  // Branches have no callers, so whoever asks for those means samples.
  const bool asks_for_callers = parent_ || has(sort_.fields, kParent) || children_.value_or(false);
  const bool asks_for_chains = chains_asked_for_ && plan_.analysis.chains.style != Style::kNone;
  const bool is_branches_by_default =
      has_branches && (names_branch_keys || total_cycles || !(asks_for_callers || asks_for_chains));
  const ReportKind kind = wants_history ? ReportKind::kBranchHistory
                          : branch_stack_.value_or(is_branches_by_default) ? ReportKind::kBranches
                                                                           : ReportKind::kSamples;
  if (names_branch_keys && kind != ReportKind::kBranches) fail("the keys of branches need -b");
  if (kind == ReportKind::kBranches && asks_for_callers)
    fail("branches have no callers: use --no-branch-stack with --children or --parent");
  return kind;
}

void ReportChoices::plan_fields(ReportPlan& plan) const {
  analysis::ReportOptions& options = plan.analysis;
  std::vector<Field> sort;
  if (sort_.extends_default && (fields_.extends_default || !sort_.fields.empty()))
    sort = default_keys(options.kind);
  append(sort, sort_.fields);
  if (parent_) append(sort, {kParent});

  std::vector<Field>& columns = plan.style.columns.fields;
  if (fields_.extends_default) {
    columns = options.children ? std::vector{kChildren, kOverhead} : std::vector{kOverhead};
    options.order = columns;
    if (show_samples_) columns.push_back(kSamples);
    if (show_period_) columns.push_back(kPeriod);
  }
  append(columns, fields_.fields);
  append(columns, sort);
  if (options.kind == ReportKind::kBranchHistory && fields_.extends_default)
    append(columns, {kPredicted, kAborts, kMeanCycles});
  append(options.order, sort);
  append(options.order, columns);
  for (const Field field : columns)
    if (info_of(field).source != FieldSource::kFigure) options.keys.push_back(field);
}

// As in perf, a column that a filter leaves with one value moves to the top of the report.
void ReportChoices::hide_filtered_columns(ReportPlan& plan) const {
  std::vector<Field>& columns = plan.style.columns.fields;
  const auto hide = [&](Field field, std::string_view name, const auto& values) {
    if (values.size() != 1 || !has(columns, field) || has(fields_.fields, field) ||
        plan.analysis.hierarchy)
      return;
    const auto is_key = [&](Field column) { return has(plan.analysis.keys, column); };
    if (std::ranges::count_if(columns, is_key) == 1) return;
    std::erase(columns, field);
    plan.style.preamble.push_back(fmt::format("{}: {}", name, *values.begin()));
  };
  hide(kDso, "dso", filters_.code.objects);
  hide(kComm, "comm", filters_.without_times().comms);
  // The symbol stays: one name can choose several overloads, or an inlined function.
}

void ReportChoices::plan_work(ReportPlan& plan, bool has_chains) const {
  const analysis::ReportOptions& options = plan.analysis;
  const auto uses = [&](std::initializer_list<Field> fields) {
    return std::ranges::any_of(options.keys, [&](Field key) {
      return std::ranges::count(fields, info_of(key).of_code) > 0;
    });
  };
  const bool shows_chains = options.chains.style != Style::kNone;
  profile::CollectOptions& collect = plan.collect;
  collect.comm = uses({kComm, kPid, kTid, kTgid});
  collect.pid = uses({kTgid});
  collect.tid = uses({kPid, kTid});
  collect.cpu = uses({kCpu});
  collect.time_quantum = uses({kTime}) ? time_quantum_ : 0;
  collect.run_time_addresses = uses({kIp});
  collect.folds_garbage = !uses({kAddress, kIp});
  collect.call_chains =
      has_chains && (shows_chains || options.children || options.is_parent || options.is_mine);
  collect.branch_histories = options.kind == ReportKind::kBranchHistory;
  collect.transfers = options.kind == ReportKind::kBranches;
  collect.transfer_cycles = total_cycles || uses({kCycles}) || has(options.order, kMeanCycles);
  collect.transfer_ranges = total_cycles;

  profile::SymbolizeOptions& symbolize = plan.symbolize;
  symbolize.demangle = input.demangle;
  symbolize.lines = total_cycles || uses({kSourceLine, kSourceFile}) || options.is_mine ||
                    (shows_chains && options.chains.with_lines);
  symbolize.inlines &= symbolize.lines || shows_chains || uses({kSymbol}) || options.is_parent ||
                       !options.filter.functions.empty();
  collect.prepares_debug_info = symbolize.needs_debug_info();
}

void ReportChoices::plan_display(ReportPlan& plan) const {
  analysis::ReportOptions& options = plan.analysis;
  const output::Appearance appearance = display.appearance();
  plan.style.columns.colour = plan.style.chains.colour = appearance.colour;
  options.labels.short_names = appearance.short_names;
  // Folded chains are read by programs, and have no place for the count.
  options.chains.folds_recursion =
      folds_recursion_.value_or(is_on_terminal() && options.chains.style != Style::kFolded);
  if (mine_.empty()) return;
  if (!plan.symbolize.inlines) fail("--mine needs inlined frames, which --no-inline leaves out");
  options.is_mine = [own = source::OwnCode(mine_, sources.search(input.search.symfs))](
                        const std::string& path) { return own.holds(path); };
}

ReportPlan ReportChoices::plan_for(const profile::Recording& recording) const {
  ReportPlan plan = plan_;
  analysis::ReportOptions& options = plan.analysis;
  options.kind = choose_kind(recording);
  const bool is_history = options.kind == ReportKind::kBranchHistory;
  const bool has_chains = options.kind != ReportKind::kBranches &&
                          any_event(recording, &perfdata::Attr::has_call_chain);
  if (!has_chains && !is_history) {
    if (chains_asked_for_ && options.chains.style != Style::kNone && !plan.style.quiet)
      warn("{} has no call chains to show{}", recording.reader().name(),
           options.kind == ReportKind::kBranches ? " under branches" : "; record with -g");
    options.chains.style = Style::kNone;
  }

  const bool names_children = has(fields_.fields, kChildren) || has(sort_.fields, kChildren);
  const bool wants_children = children_.value_or(has_chains && !is_history);
  options.children = names_children || (fields_.extends_default && wants_children);
  options.chains.callers_first = callers_first_.value_or(wants_children && !is_history);
  options.chains.with_lines = chain_lines_.value_or(is_history);
  options.chains.threshold_percent = chain_threshold_.value_or(options.chains.threshold_percent);
  options.labels.full_paths = input.full_paths;
  options.filter = filters_.code;
  options.groups = group_.value_or(true);
  options.all_events_as_group =
      group_.value_or(false) &&
      std::ranges::all_of(recording.header().events,
                          [](const perfdata::Event& event) { return event.leader == event.index; });
  plan_fields(plan);
  if (has(options.keys, kParent) || options.excludes_other)
    options.is_parent = matcher(parent_.value_or(kDefaultParent));
  plan_display(plan);
  plan_work(plan, has_chains);
  plan.collect.filter = filters_.samples(recording.header());

  if (!header)
    plan.style.preamble = {
        "To display the perf.data header info, please use --header/--header-only options.", ""};
  if (const std::string_view note = recording.explain_trace(); !note.empty())
    plan.style.preamble.emplace_back(note);
  hide_filtered_columns(plan);
  plan.style.chains.omits_own_function =
      fields_.extends_default && !options.keys.empty() && options.keys[0] == kSymbol;
  if (!plan.style.columns.separator.empty())
    plan.style.chains.separator = plan.style.columns.separator;
  return plan;
}

}  // namespace bt::cli
