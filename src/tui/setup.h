#pragma once

#include "output/annotation_sheet.h"
#include "output/report_text.h"
#include "profile/collect.h"

namespace bt::tui {

// What the user has changed since the command line.
struct Changes {
  std::optional<std::string> sort;
  std::optional<analysis::ReportKind> kind;
  std::optional<bool> children;
  std::optional<bool> callers_first;
  std::optional<bool> chain_lines;
  std::optional<bool> inlines;
  std::optional<bool> folds_recursion;
  std::optional<double> percent_limit;
};

struct Plan {
  profile::CollectOptions collect;
  bool inlines = true;
  analysis::ReportOptions analysis;
  output::ReportStyle style;
};

// What the command line gives the UI.
struct Setup {
  std::function<std::unique_ptr<profile::Recording>()> open;
  // Throws Error if the changes do not suit the recording.
  std::function<Plan(const profile::Recording&, const Changes&)> plan;
  // Prints warnings, or throws Error if there is nothing to show.
  std::function<void(const profile::Recording&, const profile::Profile&, const Plan&)> check;
  unsigned threads = 0;
  bool demangle = true;
  source::Search sources;
  output::Appearance appearance;
  machine::Syntax syntax = machine::Syntax::kAtt;
};

// Runs the UI until the user quits. Throws Error, with the terminal restored, if loading fails.
void run(const Setup& setup);

}  // namespace bt::tui
