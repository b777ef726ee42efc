// How `report` hands over to the terminal UI.
#include <unistd.h>

#include "base/error.h"
#include "cli/report_options.h"
#include "cli/warnings.h"
#include "tui/setup.h"
#include "tui/terminal.h"

namespace bt::cli {

using analysis::ReportKind;

bool ReportChoices::wants_ui() const {
  const bool is_for_text = header || header_only || statistics || total_cycles ||
                           plan_.style.quiet || !plan_.style.columns.separator.empty();
  const bool is_possible = is_on_terminal() && tui::Terminal::is_usable();
  if (!ui_) return is_possible && !is_for_text;
  if (*ui_ && is_for_text)
    fail("--tui does not go with --header, --header-only, --stats, --total-cycles, -q or -t");
  if (*ui_ && !is_possible) fail("--tui: the output is not a terminal that can show it");
  return *ui_;
}

ReportChoices ReportChoices::changed(const tui::Changes& changes) const {
  ReportChoices next = *this;
  if (changes.sort) {
    next.sort_ = next.fields_ = {};
    next.plan_.style.columns.widths.clear();
    if (!changes.sort->empty()) next.sort_.parse(*changes.sort);
  }
  if (changes.kind) {
    next.branch_stack_ = changes.kind == ReportKind::kBranches;
    next.branch_history_ = changes.kind == ReportKind::kBranchHistory;
    next.chains_with_branches_ = next.chains_asked_for_ = false;
    next.children_ = next.callers_first_ = next.chain_lines_ = std::nullopt;
  }
  if (changes.children) next.children_ = changes.children;
  if (changes.callers_first) next.callers_first_ = changes.callers_first;
  if (changes.chain_lines) next.chain_lines_ = changes.chain_lines;
  if (changes.folds_recursion) next.folds_recursion_ = changes.folds_recursion;
  if (changes.inlines) next.plan_.symbolize.inlines = *changes.inlines;
  if (changes.percent_limit)
    next.chain_threshold_ = next.plan_.analysis.percent_limit = *changes.percent_limit;
  return next;
}

void ReportChoices::run_ui() const {
  tui::Setup setup{.threads = input.threads,
                   .demangle = input.demangle,
                   .sources = sources.search(input.search.symfs),
                   .appearance = display.appearance(),
                   .syntax = syntax_};
  setup.open = [this] {
    return std::make_unique<profile::Recording>(input.chosen_path(), input.search, trace_choice());
  };
  setup.plan = [this](const profile::Recording& recording, const tui::Changes& changes) {
    const ReportChoices choices = changed(changes);
    ReportPlan plan = choices.plan_for(recording);
    return tui::Plan{std::move(plan.collect), choices.plan_.symbolize.inlines,
                     std::move(plan.analysis), std::move(plan.style)};
  };
  setup.check = [](const profile::Recording& recording, const profile::Profile& profile,
                   const tui::Plan& plan) {
    warn_of_losses(recording);
    if (std::ranges::none_of(profile.totals, &profile::Weight::samples))
      fail("{} has no samples{}", recording.reader().name(),
           plan.collect.filter.covers_every_moment() ? "" : " at that time or on those CPUs");
    warn_of_unknowns(profile);
    warn_of_samples_not_mine(profile, plan.analysis.is_mine);
  };
  tui::run(setup);
}

}  // namespace bt::cli
