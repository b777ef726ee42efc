#pragma once

#include "base/progress.h"
#include "base/whole_file.h"
#include "binary/source/search.h"
#include "profile/load.h"

// The web report: one file with its data, style and scripts. page/report.d.ts describes the data.
namespace bt::web {

struct PageOptions {
  // Each section applies its filter on code itself, as tables also count samples in callees.
  profile::Request request;
  std::string event;  // empty for the first
  source::Search sources;
  bool with_source = true;
  std::string filters;  // in words
};

// What a page is made of. Each profile has one event, and is left out with a sentence on why.
struct Page {
  PageOptions options;
  profile::Profile samples;
  std::optional<profile::Profile> waits;
  // A recording of samples serves as these too, but a trace is read again for its histories.
  std::optional<profile::Profile> histories;
  std::string why_no_branches;
  std::string why_no_histories;
  // It keeps threads and slices of time apart.
  std::optional<profile::Profile> timed;
  u64 time_quantum = 0;
  std::string why_no_timeline;
  std::vector<bool> inputs_left_out;  // as they lack the event
  std::vector<Diagnostic> warnings;

  const names::CodeFilter& filter() const { return options.request.code; }
};

// Throws Error if there are no samples.
Page read_page(PageOptions options, Diagnostics& diagnostics, Progress& progress);
void write_page(const Page& page, WholeFile& file, Progress& progress);

// Puts the style and the scripts around the data.
void write_document(std::string_view data, WholeFile& file);

}  // namespace bt::web
