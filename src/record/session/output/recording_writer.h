#pragma once

#include "formats/perfdata/cpu_time.h"
#include "formats/perfdata/time_span.h"
#include "record/session/output/hit_objects.h"
#include "record/session/output/mapped_files.h"
#include "record/session/output/output_file.h"

namespace bt::record {

// A recording being made: the writer, and what must be known about the records at the end.
class RecordingWriter {
 public:
  RecordingWriter(OutputOptions options, std::vector<perfdata::EventToWrite> events,
                  perfdata::FeatureSections features, const MappedFiles& files);

  // Whole records of the kernel's types.
  void add(Bytes records);
  // Where the kernel, its modules and its generated code lie. False if it hides that.
  bool add_kernel_mappings();
  // Ends a round, if anything was added, and writes it out.
  void end_round();
  // The kernel tells of a loss only before its next record. This adds what it has yet to tell.
  void settle_losses(u64 lost_in_all);
  // Adds the build ids, fills their cache and prints the summary. The file moves to `path`.
  void finish(const std::optional<perfdata::CpuTime>& time, const std::string& path);

  u64 bytes_written() const { return writer_.bytes_written(); }
  u64 lost() const { return lost_to_full_buffers_; }
  u64 samples() const { return samples_; }
  u64 samples_with_branches() const { return samples_with_branches_; }

 private:
  void note(const perfdata::Record& record);
  void print_summary(const std::optional<perfdata::CpuTime>& time) const;

  OutputOptions options_;
  perfdata::Header header_;
  perfdata::Writer writer_;
  HitObjects hit_objects_;
  const MappedFiles& mapped_files_;
  perfdata::TimeSpan span_;
  bool round_is_empty_ = true;
  u64 samples_ = 0;
  u64 waits_ = 0;
  u64 time_waited_ = 0;
  u64 samples_with_branches_ = 0;
  u64 lost_to_full_buffers_ = 0;
  u64 lost_in_hardware_ = 0;
  u64 throttles_ = 0;
};

}  // namespace bt::record
