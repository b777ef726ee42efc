#include "views/tui/session.h"

#include "analysis/doctor/diagnose.h"
#include "base/error.h"
#include "profile/symbolize/symbolize.h"

namespace bt::tui {

Session::Session(const Setup& setup, Progress& progress, Diagnostics& diagnostics)
    : setup_(setup), progress_(progress), diagnostics_(diagnostics), finder_(setup.sources) {
  const Settings settings{setup.report, setup.request.naming.inlines};
  load(settings);
  doctor::warn_of_unknowns(named(settings.inlines), diagnostics);
  apply(settings);
  if (table().totals[0].samples == 0) turn_table(false);
}

text::ReportPlan Session::plan_for(const Settings& settings, const stream::Recording& recording,
                                   Diagnostics& diagnostics) const {
  text::ReportPlan plan = settings.report.plan_for(recording, setup_.request, diagnostics);
  if (settings.object) plan.analysis.filter.objects = {*settings.object};
  return plan;
}

// With all that any key can ask for later, except times, which would keep nearly every sample
// apart.
void Session::load(const Settings& settings) {
  using namespace profile::need;
  progress_.begin("Opening the recording");
  profile::Needs needs = 0;
  const auto needs_of = [&](const stream::Recording& recording) {
    if (needs) return needs;
    needs = plan_for(settings, recording, diagnostics_).needs | kComm | kPid | kTid | kCpu |
            kRunTimeAddresses | kChains | kSource;
    if (recording.header().any_event(&perfdata::Attr::has_branch_history))
      needs |= kHistories | kBranchSites;
    if (recording.trace_samples()) needs |= kRanges;
    return needs;
  };
  profile::Profile loaded = profile::load(setup_.request, settings.report.trace_view(), needs_of,
                                          diagnostics_, progress_);
  if (std::ranges::none_of(loaded.totals, &profile::Weight::samples))
    fail("{}", why_no_samples(setup_.request, loaded));
  loaded_view_ = settings.report.trace_view();
  loaded_needs_ = needs;
  named_ = {};
  named_[setup_.request.naming.inlines] = std::move(loaded);
  branches_.reset();
}

const profile::Profile& Session::named(bool inlines) {
  if (named_[inlines]) return *named_[inlines];
  profile::Naming naming = named_[!inlines]->naming;
  naming.inlines = inlines;
  return named_[inlines].emplace(symbolized(*named_[!inlines], naming, progress_));
}

void Session::apply(Settings settings) {
  if (!settings.inlines && setup_.request.naming.is_mine) fail("--mine needs inlined frames");
  Diagnostics unheard;
  const profile::Profile& now = named(settings.inlines);
  const bool changes_view = now.inputs[0].is_trace && settings.report.trace_view() != loaded_view_;
  if (changes_view || (plan_for(settings, now.recording(), unheard).needs & ~loaded_needs_ &
                       profile::need::kTime)) {
    if (!setup_.request.can_read_again())
      fail("A pipe is read only once: start with {}",
           changes_view ? "-b or --branch-history" : "-s time");
    load(settings);
  }
  report_.reset();
  annotator_.reset();
  settings_ = std::move(settings);
  profile_ = select(named(settings_.inlines), {.covers = settings_.covers()});
  plan_ = plan_for(settings_, recording(), unheard);
  progress_.begin("Merging");
  report_.emplace(analysis::make_report(profile_, plan_.analysis));
  if (changes_view) {
    table_ = 0;
    if (table().totals[0].samples == 0) turn_table(false);
  }
}

text::Appearance Session::appearance() const {
  text::Appearance appearance = setup_.appearance;
  appearance.short_names = settings_.labels().short_names;
  return appearance;
}

bool Session::turn_table(bool backwards) {
  const size_t count = report_->tables.size();
  for (size_t step = 1; step < count; ++step) {
    const size_t next = (table_ + (backwards ? count - step : step)) % count;
    if (std::ranges::none_of(report_->tables[next].totals, &profile::Weight::samples)) continue;
    table_ = next;
    annotator_.reset();
    return true;
  }
  return false;
}

const analysis::Annotator& Session::annotator() {
  if (!branches_) branches_ = analysis::find_branch_sites(named(true));
  if (!annotator_)
    annotator_.emplace(
        select(named(true), {event(), settings_.covers()}), finder_,
        analysis::AnnotationOptions{.children = profile_.events[event()].attr.has_call_chain(),
                                    .branches = *branches_});
  return *annotator_;
}

}  // namespace bt::tui
