#pragma once

#include "analysis/diff/comparison.h"
#include "base/whole_file.h"

namespace bt::web {

// The web report of `diff`. The subjects have call chains.
struct ComparisonPage {
  const diff::BothSides<diff::Subject>& subjects;
  const diff::Scale& scale;
  const diff::Matcher& matcher;
  source::Finder& sources;
  bool with_source = true;
  std::string filters;  // in words
  std::vector<Diagnostic> warnings;
};

void write_comparison(const ComparisonPage& page, WholeFile& file);

}  // namespace bt::web
