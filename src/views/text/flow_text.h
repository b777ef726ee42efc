#pragma once

#include "analysis/flow/flow.h"
#include "binary/source/search.h"

namespace bt::text {

// With `tail` above 0, only so many last lines of each thread, below the calls that enclose them.
void print_flow(const analysis::flow::Flow& flow, u64 tail, const source::Search& search,
                Diagnostics& diagnostics);

void print_flow_diff(const analysis::flow::Diff& diff, const std::array<std::string, 2>& names,
                     const source::Search& search, Diagnostics& diagnostics);

}  // namespace bt::text
