#pragma once

#include <map>
#include <optional>
#include <set>

#include "formats/perfdata/cpu_time.h"
#include "formats/perfdata/writer_records.h"
#include "record/session/options.h"
#include "record/session/target/signal_queue.h"
#include "record/session/target/workload.h"

namespace bt::record {

// What is observed, and for how long: the command, running tasks or whole CPUs.
class Target {
 public:
  Target(TargetOptions options, const OutputOptions& output);

  const TargetOptions& options() const { return options_; }
  Workload* workload() { return workload_ ? &*workload_ : nullptr; }
  Diagnostics& diagnostics() const { return diagnostics_; }
  SignalQueue& signals() { return signals_; }

  // The threads to attach to, as of now. For whole CPUs, the one entry is -1.
  std::vector<pid_t> threads() const;
  // It was not named, but descends from a process that was.
  bool is_earlier_child(pid_t process) const { return earlier_children_.contains(process); }
  // The names and mappings that the kernel will not report, because they are there already.
  void describe(perfdata::RecordBuilder& records, u64 event_id, bool with_data_mappings) const;

  // Lets the command run.
  void start();
  // Running tasks must be asked while they last.
  void measure_cpu_time();
  // Since start(). Empty for whole CPUs.
  std::optional<perfdata::CpuTime> cpu_time();
  // For how long the command's first thread had been kept from a CPU, when last measured.
  u64 time_queued() const { return time_queued_; }

  // Passes on the signal that ended the recording, waits for the command and returns its status.
  int finish();

 private:
  struct Usage {
    perfdata::CpuTime first;
    perfdata::CpuTime last;
  };

  void find_earlier_children(bool quiet);

  Diagnostics& diagnostics_;
  TargetOptions options_;
  std::set<pid_t> earlier_children_;
  std::map<pid_t, Usage> usage_;
  perfdata::CpuTime children_before_;  // a shell that became the recorder may have had some
  u64 time_queued_ = 0;
  std::optional<Workload> workload_;
  SignalQueue signals_;
};

}  // namespace bt::record
