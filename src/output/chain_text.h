#pragma once

#include "output/chain_outline.h"

namespace bt::output {

// Prints the chains under one entry.
void print_chains(const analysis::Report& report, const analysis::Table& table,
                  const analysis::Entry& entry, const ChainStyle& style, TextBuffer& out);

}  // namespace bt::output
