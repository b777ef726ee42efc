#pragma once

#include "analysis/block_costs.h"
#include "analysis/report.h"

namespace bt::output {

// `report --total-cycles`, on standard output. Of the options, it takes the labels and the limit.
void print_block_costs(std::span<const analysis::BlockTable> tables,
                       const analysis::Vocabulary& vocabulary,
                       const analysis::ReportOptions& options, bool quiet);

}  // namespace bt::output
