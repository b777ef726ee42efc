#pragma once

#include "analysis/annotate/listing.h"
#include "analysis/line_numbering.h"
#include "views/text/styled_line.h"

namespace bt::text {

struct ListingStyle {
  // By default, a function's lines are relative and a file's absolute, as in perf.
  std::optional<analysis::LineNumbering> numbering;
  std::optional<u64> total_period;  // if the lines have costs
  Appearance appearance;
};

// In the layout of `perf probe -L`.
void print_listing(const analysis::Listing& listing, const ListingStyle& style, TextBuffer& out);

}  // namespace bt::text
