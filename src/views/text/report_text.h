#pragma once

#include "views/text/chain_outline.h"
#include "views/text/report_columns.h"

namespace bt::text {

// Prints the chains under one entry.
void print_chains(const analysis::Report& report, const analysis::Table& table,
                  const analysis::Entry& entry, const ChainStyle& style, TextBuffer& out);

struct ReportStyle {
  ColumnStyle columns;
  ChainStyle chains;
  bool quiet = false;                 // only the entries
  std::vector<std::string> preamble;  // comment lines before the totals
};

// perf's layout, on standard output.
void print_report(const analysis::Report& report, const ReportStyle& style);

// "# Samples: ..." and "# Event count ...", with any note on how the event was recorded.
void print_totals(const profile::Profile& profile, std::span<const u32> events,
                  const profile::Weight& total, std::span<const std::string> notes,
                  TextBuffer& out);

}  // namespace bt::text
