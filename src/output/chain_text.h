#pragma once

#include "analysis/report.h"
#include "base/text_buffer.h"

namespace bt::output {

struct ChainStyle {
  enum class Value : u8 { kPercent, kPeriod, kCount };

  Value value = Value::kPercent;
  size_t most_branches = SIZE_MAX;  // under each node; or chains, in the flat styles
  // Sorted by symbol, a chain would begin by repeating its entry, and leaves that out.
  bool omits_own_function = false;
  std::string separator = ";";  // of folded chains
};

// Prints the chains under one entry.
void print_chains(const analysis::Report& report, const analysis::Table& table,
                  const analysis::Entry& entry, const ChainStyle& style, TextBuffer& out);

}  // namespace bt::output
