#pragma once

#include "base/whole_file.h"
#include "doctor/finding.h"
#include "merge/selection.h"
#include "profile/symbolize.h"
#include "source/search.h"

// The web report: one file with its data, style and scripts. page/report.d.ts describes the data.
namespace bt::web {

struct Finding {
  std::string input;  // empty if it is about all
  doctor::Finding finding;
};

struct Page {
  // Symbolized. A recording of samples serves as all three; a trace is read once for each. The last
  // two are empty without branches.
  merge::Narrowed samples;
  merge::Narrowed branches;
  merge::Narrowed histories;

  profile::CodeFilter filter;
  profile::SymbolizeOptions naming;
  source::Search sources;
  bool with_source = true;
  std::string filters;          // in words
  std::vector<Finding> losses;  // of each recording
};

// Applies the filter to `page.samples`.
void write_page(const Page& page, WholeFile& file, Progress& progress);

}  // namespace bt::web
