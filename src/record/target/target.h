#pragma once

#include <optional>

#include "perfdata/writer_records.h"
#include "record/options.h"
#include "record/target/signal_queue.h"
#include "record/target/workload.h"

namespace bt::record {

// What is observed, and for how long: the command, running tasks or whole CPUs.
class Target {
 public:
  Target(TargetOptions options, const OutputOptions& output);

  const TargetOptions& options() const { return options_; }
  Workload* workload() { return workload_ ? &*workload_ : nullptr; }
  SignalQueue& signals() { return signals_; }

  // The threads to attach to, as of now. For whole CPUs, the one entry is -1.
  std::vector<pid_t> threads() const;
  // The names and mappings that the kernel will not report, because they are there already.
  void describe(perfdata::RecordBuilder& records, u64 event_id, bool with_data_mappings) const;

  // Passes on the signal that ended the recording, waits for the command and returns its status.
  int finish();

 private:
  TargetOptions options_;
  std::optional<Workload> workload_;
  SignalQueue signals_;
};

}  // namespace bt::record
