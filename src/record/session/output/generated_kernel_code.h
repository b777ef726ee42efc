#pragma once

#include <vector>

#include "formats/perfdata/record.h"

namespace bt::record {

// The BPF programs and trampolines that are in the kernel now. It reports only those that come
// later. The names point into `kallsyms`.
std::vector<perfdata::KsymbolRecord> generated_kernel_code(std::string_view kallsyms);

}  // namespace bt::record
