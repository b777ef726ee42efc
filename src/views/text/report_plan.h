#pragma once

#include "profile/load.h"
#include "views/text/report_text.h"

namespace bt::text {

// Everything that a report needs, with the defaults filled in for one recording.
struct ReportPlan {
  profile::Needs needs = 0;
  analysis::ReportOptions analysis;
  ReportStyle style;
};

// What the user asked of a report, on the command line or in the terminal UI.
struct ReportChoices {
  struct FieldList {
    std::vector<analysis::Field> fields;
    bool extends_default = true;

    // Throws Error.
    void parse(std::string_view text);
  };

  ReportPlan given;  // what needs no working out
  FieldList sort;
  FieldList fields;
  std::optional<bool> children;
  std::optional<bool> callers_first;
  std::optional<bool> chain_lines;
  std::optional<double> chain_threshold;
  std::optional<bool> branch_stack;
  std::optional<bool> group;
  std::optional<bool> folds_recursion;
  std::optional<std::string> parent;
  bool branch_history = false;
  bool chains_with_branches = false;
  bool chains_asked_for = false;
  bool total_cycles = false;
  bool show_samples = false;
  bool show_period = false;
  bool header = false;
  bool is_for_browsing = false;
  bool is_on_terminal = false;

  profile::TraceView trace_view() const;
  // Throws Error if the choices do not suit the recording.
  ReportPlan plan_for(const stream::Recording& recording, const profile::Request& request,
                      Diagnostics& diagnostics) const;

 private:
  bool has_branch_keys() const;
  analysis::ReportKind choose_kind(const stream::Recording& recording) const;
  void plan_fields(ReportPlan& plan) const;
  profile::Needs needs_of(const analysis::ReportOptions& options) const;
  void hide_filtered_columns(ReportPlan& plan, const profile::Request& request) const;
};

// "overhead, overhead_children, ..."
std::string field_names();

}  // namespace bt::text
