#pragma once

#include "cli/options.h"
#include "record/session/options.h"

// The groups of `record`'s options that mostly serve the tools that run it.
namespace bt::cli {

// What a sample holds, and which levels and events give samples.
void declare_sample_content(OptionTable& table, record::RecordOptions& options);
// When samples are taken, and when a file ends.
void declare_record_timing(OptionTable& table, record::RecordOptions& options);
// Those that tune how perf works inside, and change nothing here.
void declare_perf_tuning(OptionTable& table);

}  // namespace bt::cli
