#pragma once

#include "tui/held_diagnostics.h"
#include "tui/setup.h"

namespace bt::tui {

// Everything that the report depends on, besides the command line.
struct Settings {
  struct Thread {
    std::string name;
    std::function<bool(const profile::Context&)> covers;
  };

  Changes changes;
  analysis::LineNumbering numbering = analysis::LineNumbering::kAbsolute;
  bool short_names = true;
  std::optional<std::string> object;  // zoomed into
  std::optional<Thread> thread;
};

// The recording, read once, and the report that the settings make of it.
class Session {
 public:
  Session(const Setup& setup, Progress& progress, const HeldDiagnostics& diagnostics);

  const Settings& settings() const { return settings_; }
  // Makes a new report: what referred to the old one is void. If it throws Error, nothing changed.
  void apply(Settings settings);

  const profile::Recording& recording() const { return *recording_; }
  const profile::Profile& profile() const { return profile_; }
  const Plan& plan() const { return plan_; }
  const analysis::Report& report() const { return *report_; }
  source::Finder& finder() { return finder_; }
  machine::Syntax syntax() const { return setup_.syntax; }
  output::Appearance appearance() const;
  std::string warnings() const { return diagnostics_.text(); }

  Progress& progress() const { return progress_; }
  // As the settings ask.
  void symbolize(profile::Profile& profile) const;

  // The table that is shown, and its first event.
  const analysis::Table& table() const { return report_->tables[table_]; }
  u32 event() const { return table().events[0]; }
  // Goes on to another table that has samples. False if there is none.
  bool turn_table(bool backwards);

  // The profile's locations with their inlined frames, even while the report leaves those out.
  const profile::Profile& with_inlines();
  // Of with_inlines().
  const analysis::Annotator& annotator();

 private:
  Plan plan_for(const Settings& settings) const;
  profile::CollectOptions everything() const;
  void make_report();

  const Setup& setup_;
  Progress& progress_;
  const HeldDiagnostics& diagnostics_;
  std::unique_ptr<profile::Recording> recording_;
  source::Finder finder_;
  Settings settings_;
  Plan plan_;
  profile::CollectOptions collected_;
  profile::Profile profile_;
  std::optional<profile::Profile> with_inlines_;
  std::optional<analysis::Report> report_;
  std::optional<std::vector<analysis::BranchSite>> branches_;
  std::optional<analysis::Annotator> annotator_;
  size_t table_ = 0;
};

}  // namespace bt::tui
