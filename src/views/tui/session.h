#pragma once

#include "analysis/branches/source_branches.h"
#include "views/text/annotation_sheet.h"
#include "views/text/report_plan.h"

namespace bt::tui {

// What the command line gives the UI.
struct Setup {
  profile::Request request;
  text::ReportChoices report;
  unsigned threads = 0;
  source::Search sources;
  text::Appearance appearance;
  isa::Syntax syntax = isa::Syntax::kAtt;
};

// Runs the UI until the user quits. Throws Error, with the terminal restored, if loading fails.
// Else it never returns, and prints the diagnostics itself.
void run(const Setup& setup, Diagnostics& diagnostics);

// Everything that the report depends on.
struct Settings {
  struct Thread {
    std::string name;
    std::function<bool(const profile::Context&)> covers;
  };

  text::ReportChoices report;
  bool inlines = true;
  std::optional<std::string> object;  // zoomed into
  std::optional<Thread> thread;

  std::function<bool(const profile::Context&)> covers() const {
    return thread ? thread->covers : nullptr;
  }
  const analysis::LabelOptions& labels() const { return report.given.analysis.labels; }
};

// The profile, and the report that the settings make of it.
class Session {
 public:
  Session(const Setup& setup, Progress& progress, Diagnostics& diagnostics);

  const Settings& settings() const { return settings_; }
  // Makes a new report: what referred to the old one is void. If it throws Error, nothing changed.
  void apply(Settings settings);

  const stream::Recording& recording() const { return profile_.recording(); }
  const profile::Profile& profile() const { return profile_; }
  const profile::Request& request() const { return setup_.request; }
  const text::ReportPlan& plan() const { return plan_; }
  const analysis::Report& report() const { return *report_; }
  source::Finder& finder() { return finder_; }
  isa::Syntax syntax() const { return setup_.syntax; }
  text::Appearance appearance() const;
  std::string warnings() const { return diagnostics_.lines(); }

  Progress& progress() const { return progress_; }
  // The table that is shown, and its first event.
  const analysis::Table& table() const { return report_->tables[table_]; }
  u32 event() const { return table().events[0]; }
  // Goes on to another table that has samples. False if there is none.
  bool turn_table(bool backwards);

  // All that was read, with inlined frames, whatever the zoom.
  const profile::Profile& whole() { return named(true); }
  // Those that pass the filter on code, of all threads; hottest first.
  std::vector<analysis::SourceBranch> source_branches();

  // The profile's locations with their inlined frames, even while the report leaves those out.
  const profile::Profile& with_inlines() { return annotator().profile(); }
  // Of with_inlines().
  const analysis::Annotator& annotator();

 private:
  text::ReportPlan plan_for(const Settings& settings, const stream::Recording& recording,
                            Diagnostics& diagnostics) const;
  void load(const Settings& settings);
  const profile::Profile& named(bool inlines);
  const std::vector<analysis::BranchSite>& branch_sites();

  const Setup& setup_;
  Progress& progress_;
  Diagnostics& diagnostics_;
  source::Finder finder_;
  Settings settings_;
  text::ReportPlan plan_;
  profile::TraceView loaded_view_ = profile::TraceView::kNone;
  profile::Needs loaded_needs_ = 0;
  std::array<std::optional<profile::Profile>, 2> named_;  // without inlines, and with
  profile::Profile profile_;                              // what the settings select
  std::optional<analysis::Report> report_;
  std::optional<std::vector<analysis::BranchSite>> branches_;
  std::optional<analysis::Annotator> annotator_;
  size_t table_ = 0;
};

}  // namespace bt::tui
