#pragma once

#include <chrono>
#include <vector>

#include "base/error.h"
#include "formats/perfdata/writer.h"

namespace bt::record {

struct OutputOptions {
  std::string path = "perf.data";  // "-" is standard output
  int compression_level = 0;
  bool quiet = false;
  bool names_file = true;  // in a last line
  bool collect_build_ids = true;
  bool all_build_ids = false;  // also of binaries without samples
  bool fill_build_id_cache = true;
  Diagnostics* diagnostics = nullptr;  // takes the warnings and the summary; required
  u64 most_bytes = 0;                  // of all files; 0 for no limit

  // What makes a new file begin.
  bool switches_on_signal = false;
  u64 switch_size = 0;
  std::chrono::seconds switch_time{};
  size_t most_files = 0;     // 0 keeps all
  bool dates_files = false;  // even if there is only one

  bool switches() const { return switches_on_signal || switch_size || switch_time.count(); }
  bool is_standard_output() const { return path == "-"; }
};

// Starts a recording that describes this machine. An existing file becomes PATH.old.
perfdata::Writer create_recording(const OutputOptions& options,
                                  std::vector<perfdata::EventToWrite> events,
                                  perfdata::FeatureSections features = {});

// The feature sections about this machine and this run: host, kernel, CPU, memory, command line.
perfdata::FeatureSections describe_machine();

}  // namespace bt::record
