#pragma once

#include "analysis/annotate/listing.h"
#include "analysis/line_numbering.h"
#include "binary/source/finder.h"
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

// Such as "file.c:12"; "??:0" without a file.
std::string file_and_line(const source::File* file, u32 number);

// The text of a line, or where that is not at hand, its file_and_line().
std::string source_line(const source::File* file, u32 number);

}  // namespace bt::text
