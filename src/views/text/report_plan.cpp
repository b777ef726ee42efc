#include "views/text/report_plan.h"

#include <regex.h>

#include "base/error.h"
#include "base/text.h"

namespace bt::text {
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

std::string field_names() {
  std::string names;
  for (const analysis::FieldInfo& info : analysis::all_fields()) append_item(names, info.name);
  return names;
}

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

bool ReportChoices::has_branch_keys() const {
  return std::ranges::any_of(sort.fields, is_of_branches) ||
         std::ranges::any_of(fields.fields, is_of_branches);
}

profile::TraceView ReportChoices::trace_view() const {
  using profile::TraceView;
  if (branch_history || chains_with_branches) return TraceView::kHistories;
  return total_cycles || branch_stack.value_or(has_branch_keys()) ? TraceView::kBranches
                                                                  : TraceView::kInstructions;
}

ReportKind ReportChoices::choose_kind(const stream::Recording& recording) const {
  const bool has_branches = recording.header().any_event(&perfdata::Attr::has_branch_history);
  const bool names_branch_keys = has_branch_keys();
  if (branch_history || total_cycles || branch_stack.value_or(names_branch_keys))
    profile::require_branch_stacks(recording);
  if (total_cycles && (branch_history || !branch_stack.value_or(true) || !sort.fields.empty() ||
                       !fields.fields.empty()))
    fail("--total-cycles has its own columns and order, and takes no -s, -F or other view");
  const bool wants_history = branch_history || (chains_with_branches && has_branches);
  // Branches have no callers, so whoever asks for those means samples.
  const bool asks_for_callers = parent || has(sort.fields, kParent) || children.value_or(false);
  const bool asks_for_chains = chains_asked_for && given.analysis.chains.style != Style::kNone;
  const bool opens_on_time =
      recording.second_run() ||
      (is_for_browsing && recording.header().any_event(&perfdata::Attr::has_paths));
  const bool is_branches_by_default =
      has_branches && (names_branch_keys || total_cycles ||
                       !(asks_for_callers || asks_for_chains || opens_on_time));
  const ReportKind kind = wants_history ? ReportKind::kBranchHistory
                          : branch_stack.value_or(is_branches_by_default) ? ReportKind::kBranches
                                                                          : ReportKind::kSamples;
  if (names_branch_keys && kind != ReportKind::kBranches) fail("the keys of branches need -b");
  if (kind == ReportKind::kBranches && asks_for_callers)
    fail("branches have no callers: use --no-branch-stack with --children or --parent");
  return kind;
}

void ReportChoices::plan_fields(ReportPlan& plan) const {
  analysis::ReportOptions& options = plan.analysis;
  std::vector<Field> keys;
  if (sort.extends_default && (fields.extends_default || !sort.fields.empty()))
    keys = default_keys(options.kind);
  append(keys, sort.fields);
  if (parent) append(keys, {kParent});

  std::vector<Field>& columns = plan.style.columns.fields;
  if (fields.extends_default) {
    columns = options.children ? std::vector{kChildren, kOverhead} : std::vector{kOverhead};
    options.order = columns;
    if (show_samples) columns.push_back(kSamples);
    if (show_period) columns.push_back(kPeriod);
  }
  append(columns, fields.fields);
  append(columns, keys);
  if (options.kind == ReportKind::kBranchHistory && fields.extends_default)
    append(columns, {kPredicted, kAborts, kMeanCycles});
  append(options.order, keys);
  append(options.order, columns);
  for (const Field field : columns)
    if (info_of(field).source != FieldSource::kFigure) options.keys.push_back(field);
}

// As in perf, a column that a filter leaves with one value moves to the top of the report.
void ReportChoices::hide_filtered_columns(ReportPlan& plan, const profile::Request& request) const {
  std::vector<Field>& columns = plan.style.columns.fields;
  const auto hide = [&](Field field, std::string_view name, const auto& values) {
    if (values.size() != 1 || !has(columns, field) || has(fields.fields, field) ||
        plan.analysis.hierarchy)
      return;
    const auto is_key = [&](Field column) { return has(plan.analysis.keys, column); };
    if (std::ranges::count_if(columns, is_key) == 1) return;
    std::erase(columns, field);
    plan.style.preamble.push_back(fmt::format("{}: {}", name, *values.begin()));
  };
  hide(kDso, "dso", request.code.objects);
  hide(kComm, "comm", request.samples.comms);
  // The symbol stays: one name can choose several overloads, or an inlined function.
}

profile::Needs ReportChoices::needs_of(const analysis::ReportOptions& options) const {
  namespace need = profile::need;
  profile::Needs needs = total_cycles ? need::kBranchSites | need::kLines : 0;
  for (const Field field : options.order) needs |= info_of(field).needs;
  if (options.shows_verdicts()) needs |= need::kMisses | need::kPasses;
  if (options.is_parent) needs |= info_of(kParent).needs;
  if (options.chains.style != Style::kNone)
    needs |= need::kChains | (options.chains.with_lines ? need::kSource : need::kInlines);
  if (options.kind == ReportKind::kBranchHistory) needs |= need::kHistories;
  return options.kind == ReportKind::kBranches ? (needs | need::kTransfers) & ~need::kChains
                                               : needs;
}

ReportPlan ReportChoices::plan_for(const stream::Recording& recording,
                                   const profile::Request& request,
                                   Diagnostics& diagnostics) const {
  ReportPlan plan = given;
  analysis::ReportOptions& options = plan.analysis;
  options.kind = choose_kind(recording);
  const bool is_history = options.kind == ReportKind::kBranchHistory;
  const bool has_chains = options.kind != ReportKind::kBranches &&
                          recording.header().any_event(&perfdata::Attr::has_call_chain);
  if (!has_chains && !is_history) {
    if (chains_asked_for && options.chains.style != Style::kNone && !plan.style.quiet)
      diagnostics.warn(
          "{} has no call chains to show{}", recording.reader().name(),
          options.kind == ReportKind::kBranches ? " under branches" : "; record with -g");
    options.chains.style = Style::kNone;
  }

  const bool names_children = has(fields.fields, kChildren) || has(sort.fields, kChildren);
  const bool wants_children = children.value_or(has_chains && !is_history);
  options.children = names_children || (fields.extends_default && wants_children);
  options.chains.callers_first = callers_first.value_or(wants_children && !is_history);
  options.chains.with_lines = chain_lines.value_or(is_history);
  options.chains.threshold_percent = chain_threshold.value_or(options.chains.threshold_percent);

  options.filter = request.code;
  options.groups = group.value_or(true);
  options.all_events_as_group =
      group.value_or(false) &&
      std::ranges::all_of(recording.header().events,
                          [](const perfdata::Event& event) { return event.leader == event.index; });
  plan_fields(plan);
  if (has(options.keys, kParent) || options.excludes_other)
    options.is_parent = matcher(parent.value_or(kDefaultParent));
  // Folded chains are read by programs, and have no place for the count.
  options.chains.folds_recursion =
      folds_recursion.value_or(is_on_terminal && options.chains.style != Style::kFolded);
  plan.needs = needs_of(options);
  if ((plan.needs & profile::need::kEfforts) &&
      (!recording.second_run() || options.kind == ReportKind::kBranches))
    fail("the keys ipc and executed are for the samples of a recording made with --twice");

  if (!header)
    plan.style.preamble = {
        "To display the perf.data header info, please use --header/--header-only options.", ""};
  if (const std::string_view note = recording.explain_trace(); !note.empty())
    plan.style.preamble.emplace_back(note);
  hide_filtered_columns(plan, request);
  plan.style.chains.omits_own_function =
      fields.extends_default && !options.keys.empty() && options.keys[0] == kSymbol;
  if (!plan.style.columns.separator.empty())
    plan.style.chains.separator = plan.style.columns.separator;
  return plan;
}

}  // namespace bt::text
