#pragma once

#include <functional>
#include <vector>

#include "formats/perfdata/writer_records.h"

namespace bt::record::exact_trace {

// The addresses inside a mapping at which the function given to --from starts.
using FunctionFinder = std::function<std::vector<u64>(const perfdata::MappingToWrite&)>;

struct TraceOptions {
  u64 last = 0;           // branches to keep for each thread; 0 for all
  FunctionFinder finder;  // if set, only calls of that function are recorded
  bool follow_children = true;
};

}  // namespace bt::record::exact_trace
