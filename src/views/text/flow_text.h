#pragma once

#include "analysis/flow/flow_crash.h"
#include "analysis/flow/flow_diff.h"
#include "analysis/flow/flow_slowest.h"
#include "binary/source/search.h"

namespace bt::text {

// With a tail among its options, only so many last lines of each thread, below the calls that
// enclose them.
void print_flow(const analysis::flow::Flow& flow, const source::Search& search,
                Diagnostics& diagnostics);

void print_flow_diff(const analysis::flow::Diff& diff, const std::array<std::string, 2>& names,
                     const source::Search& search, Diagnostics& diagnostics);

void print_slowest_calls(const analysis::flow::SlowestCalls& calls, const source::Search& search,
                         Diagnostics& diagnostics);

void print_crashes(const analysis::flow::Crashes& crashes, const source::Search& search,
                   Diagnostics& diagnostics);

}  // namespace bt::text
