#pragma once

#include "cli/display_options.h"
#include "cli/input_options.h"
#include "cli/source_options.h"
#include "output/report_text.h"
#include "profile/collect.h"
#include "profile/symbolize.h"

namespace bt::tui {
struct Changes;
}

namespace bt::cli {

// Everything that a report needs, with the defaults filled in for one recording.
struct ReportPlan {
  profile::CollectOptions collect;
  profile::SymbolizeOptions symbolize;
  analysis::ReportOptions analysis;
  output::ReportStyle style;
};

// What the user asked of `report`.
class ReportChoices {
 public:
  InputOptions input;
  DisplayOptions display;
  SourceOptions sources;
  bool header = false;
  bool header_only = false;
  bool statistics = false;
  bool total_cycles = false;

  void declare(OptionTable& options);
  ReportPlan plan_for(const profile::Recording& recording) const;
  // Throws Error if --tui was given and cannot be had.
  bool wants_ui() const;
  void run_ui() const;

 private:
  struct FieldList {
    std::vector<analysis::Field> fields;
    bool extends_default = true;

    void parse(std::string_view text);
  };

  void declare_columns(OptionTable& options);
  void declare_chains(OptionTable& options);
  void parse_call_graph(std::string_view text);
  analysis::ReportKind choose_kind(const profile::Recording& recording) const;
  void plan_fields(ReportPlan& plan) const;
  void plan_work(ReportPlan& plan, bool has_chains) const;
  ReportChoices changed(const tui::Changes& changes) const;
  void plan_display(ReportPlan& plan) const;
  void hide_filtered_columns(ReportPlan& plan) const;

  ReportPlan plan_;
  FilterOptions filters_;
  FieldList sort_;
  FieldList fields_;
  std::optional<bool> children_;
  std::optional<bool> callers_first_;
  std::optional<bool> chain_lines_;
  std::optional<double> chain_threshold_;
  std::optional<bool> branch_stack_;
  std::optional<bool> group_;
  std::optional<bool> ui_;
  machine::Syntax syntax_ = machine::Syntax::kAtt;
  std::optional<bool> folds_recursion_;
  std::optional<std::string> parent_;
  std::vector<std::string> mine_;
  bool branch_history_ = false;
  bool chains_with_branches_ = false;
  bool chains_asked_for_ = false;
  bool show_samples_ = false;
  bool show_period_ = false;
  u64 time_quantum_ = 100'000'000;
};

// Throws an Error that says how to record branch stacks, if the recording has none.
void require_branch_stacks(const profile::Recording& recording);

}  // namespace bt::cli
