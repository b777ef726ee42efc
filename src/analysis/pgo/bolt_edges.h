#pragma once

#include "analysis/pgo/binary_counts.h"

namespace bt::analysis::pgo {

// The edges of BOLT's flow graphs: jumps and calls but no returns, and every fall from one basic
// block into the next. Throws Error.
std::map<BinaryCounts::Jump, BinaryCounts::Tally> count_bolt_edges(const BinaryCounts& counts);

}  // namespace bt::analysis::pgo
