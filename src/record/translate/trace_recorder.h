#pragma once

#include <functional>
#include <string>
#include <vector>

#include "perfdata/writer_records.h"
#include "record/output/output_file.h"

namespace bt::record::translate {

// The addresses inside a mapping at which the function given to --from starts.
using FunctionFinder = std::function<std::vector<u64>(const perfdata::MappingToWrite&)>;

struct TraceOptions {
  std::vector<std::string> command;
  OutputOptions output;
  u64 last = 0;           // branches to keep for each thread; 0 for all
  FunctionFinder finder;  // if set, only calls of that function are recorded
  bool follow_children = true;
};

struct TraceResult {
  int exit_status = 0;  // a shell's
  u64 branches = 0;
  u64 file_size = 0;
  // If not empty: why the trace ends before the program did, which then ran on untraced.
  std::string failure;
};

// Runs the command under the translator, and records every branch that it takes in user mode.
TraceResult record_trace(const TraceOptions& options);

}  // namespace bt::record::translate
