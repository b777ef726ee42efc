#include "tui/session.h"

#include "base/error.h"
#include "profile/symbolize.h"

namespace bt::tui {

Session::Session(const Setup& setup, Progress& progress, const HeldDiagnostics& diagnostics)
    : setup_(setup), progress_(progress), diagnostics_(diagnostics), finder_(setup.sources) {
  progress.begin("Opening the recording");
  recording_ = setup.open();
  plan_ = setup.plan(*recording_, {});
  settings_.numbering = plan_.analysis.labels.numbering;
  settings_.short_names = plan_.analysis.labels.short_names;
  collected_ = everything();
  profile_ = profile::collect(*recording_, collected_, progress);
  symbolize(profile_);
  setup.check(*recording_, profile_, plan_);
  make_report();
  if (table().totals[0].samples == 0) turn_table(false);
}

// All that any key can ask for later, except times, which would keep nearly every sample apart.
profile::CollectOptions Session::everything() const {
  const auto any_event = [this](bool (perfdata::Attr::*property)() const) {
    return std::ranges::any_of(recording_->header().events, [&](const perfdata::Event& event) {
      return (event.attr.*property)();
    });
  };
  profile::CollectOptions options = plan_.collect;
  options.comm = options.pid = options.tid = options.cpu = options.run_time_addresses = true;
  options.call_chains = any_event(&perfdata::Attr::has_call_chain);
  if (any_event(&perfdata::Attr::has_branch_history))
    options.branch_histories = options.transfers = options.transfer_cycles =
        options.transfer_ranges = true;
  if (recording_->trace_samples()) options.transfer_ranges = true;
  options.prepares_debug_info = true;
  return options;
}

Plan Session::plan_for(const Settings& settings) const {
  Plan plan = setup_.plan(*recording_, settings.changes);
  if (plan.collect.time_quantum != 0 && collected_.time_quantum == 0)
    fail("Times were not kept: start with -s time");
  plan.analysis.labels.numbering = settings.numbering;
  plan.analysis.labels.short_names = settings.short_names;
  if (settings.object) plan.analysis.filter.objects = {*settings.object};
  if (settings.thread) plan.analysis.covers_context = settings.thread->covers;
  return plan;
}

void Session::apply(Settings settings) {
  Plan plan = plan_for(settings);
  settings_ = std::move(settings);
  report_.reset();
  annotator_.reset();
  const bool had_inlines = std::exchange(plan_, std::move(plan)).inlines;
  if (had_inlines != plan_.inlines) symbolize(profile_);
  make_report();
}

void Session::symbolize(profile::Profile& profile) const {
  profile::symbolize(profile, {.inlines = plan_.inlines, .demangle = setup_.demangle}, progress_);
}

void Session::make_report() {
  progress_.begin("Merging");
  report_.emplace(analysis::make_report(profile_, *recording_, plan_.analysis));
}

output::Appearance Session::appearance() const {
  output::Appearance appearance = setup_.appearance;
  appearance.short_names = settings_.short_names;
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

const profile::Profile& Session::with_inlines() {
  if (plan_.inlines) return profile_;
  if (!with_inlines_) {
    with_inlines_.emplace().locations = profile_.locations;
    profile::symbolize(*with_inlines_, {.demangle = setup_.demangle}, progress_);
  }
  return *with_inlines_;
}

const analysis::Annotator& Session::annotator() {
  if (!branches_) branches_ = analysis::find_branch_sites(profile_, recording_->header());
  if (!annotator_)
    annotator_.emplace(profile_, with_inlines(), finder_,
                       analysis::AnnotationOptions{event(), collected_.call_chains,
                                                   plan_.analysis.covers_context, *branches_});
  return *annotator_;
}

}  // namespace bt::tui
