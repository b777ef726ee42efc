#pragma once

#include <chrono>
#include <deque>

#include "record/session/output/counter_origins.h"
#include "record/session/output/recording_writer.h"
#include "record/session/target/live_tasks.h"

namespace bt::record {

// The file of a recording, or with --switch-output its files. Each starts with the names and
// mappings of that moment, so it can be read alone. With --overwrite only the latest records are
// kept, until a file ends.
class RecordingSeries {
 public:
  // Creates the first file. `window` is the bytes to keep, or 0 for all.
  RecordingSeries(const OutputOptions& options, std::vector<perfdata::EventToWrite> events,
                  perfdata::FeatureSections features, const MappedFiles& files, size_t window);

  void begin(bool with_kernel);
  // What was there before the first record.
  void describe(Bytes description);
  // In time order, unless there is one file that keeps everything.
  void add_round(Bytes records);

  bool is_switch_due() const;
  bool is_full() const;
  // These take totals since the recording began.
  void switch_file(const std::optional<perfdata::CpuTime>& time);
  void finish(u64 lost, const std::optional<perfdata::CpuTime>& time);

  const RecordingWriter& last_file() const { return *writer_; }

 private:
  bool is_plain() const { return !options_.switches() && !window_size_; }
  void write_start();
  void write(Bytes records);
  void forget(const perfdata::Record& record);
  void end_file(u64 lost, std::optional<perfdata::CpuTime> time);
  std::string dated_path();

  OutputOptions options_;
  std::vector<perfdata::EventToWrite> events_;
  perfdata::FeatureSections features_;
  perfdata::Header header_;
  const MappedFiles& files_;
  std::optional<RecordingWriter> writer_;
  bool with_kernel_ = false;

  // As of the last record that was written or dropped.
  LiveTasks tasks_;
  CounterOrigins counters_;

  size_t window_size_;
  std::deque<std::vector<u8>> window_;  // records
  size_t bytes_in_window_ = 0;

  std::chrono::steady_clock::time_point file_began_;
  std::deque<std::string> kept_paths_;
  u64 last_stamp_ = 0;
  u64 bytes_before_ = 0;
  u64 lost_before_ = 0;
  perfdata::CpuTime time_before_;
};

}  // namespace bt::record
