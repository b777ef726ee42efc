#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "formats/perfdata/cpu_time.h"
#include "record/session/options.h"

// `stat`: totals, from the kernel's counters or from the translator.
namespace bt::record {

struct StatOptions {
  std::vector<std::string> events;  // each as given to -e
  TargetOptions target;
  u64 runs = 1;
  bool exact = false;  // in software, even where there is a PMU
  bool verbose = false;
};

struct Counted {
  enum class Source : u8 {
    kKernel,
    kKernelWhileTranslated,  // so not what the program alone would give
    kExact,                  // these two in user mode
    kModelled,
    kNotSupported,
    kNotCounted,
  };
  // What it means for the figures that are derived from it.
  enum class Role : u8 {
    kOther,
    kClock,
    kCycles,
    kInstructions,
    kBranches,
    kMisses,
    kSwitches,
    kMigrations,
    kFaults
  };

  std::string name;
  Source source = Source::kKernel;
  Role role = Role::kOther;
  std::string_view unit;       // "msec", "ns" or none
  std::vector<double> values;  // by run
  u64 enabled = 0;             // in nanoseconds, over all runs
  u64 running = 0;
};

struct StatResult {
  std::vector<Counted> events;
  std::vector<double> elapsed;                // by run, in seconds
  std::optional<perfdata::CpuTime> cpu_time;  // of a command's last run
  bool was_translated = false;
  int status = 0;  // the command's
};

StatResult run_stat(const StatOptions& options, Diagnostics& diagnostics);

}  // namespace bt::record
