#pragma once

#include "base/progress.h"
#include "base/whole_file.h"
#include "binary/source/search.h"
#include "profile/selection.h"

// The web report: one file with its data, style and scripts. page/report.d.ts describes the data.
namespace bt::web {

struct Page {
  // Each has one event. A recording of samples serves as all three; a trace is read once for each.
  profile::Profile samples;
  std::optional<profile::Profile> branches;
  std::optional<profile::Profile> histories;
  // Each section applies it, as tables also count the samples that fell in callees.
  names::CodeFilter filter;
  source::Search sources;
  bool with_source = true;
  std::string filters;  // in words
  std::vector<Diagnostic> warnings;
};

void write_page(const Page& page, WholeFile& file, Progress& progress);

}  // namespace bt::web
