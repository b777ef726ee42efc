#pragma once

#include <string>

#include "base/types.h"

namespace bt::script {

// A perf_mem_data_src in perf's words, such as "|OP LOAD|LVL L1 hit|SNP None|TLB ...".
std::string describe_data_source(u64 word);

}  // namespace bt::script
