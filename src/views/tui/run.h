#pragma once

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

}  // namespace bt::tui
