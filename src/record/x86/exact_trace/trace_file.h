#pragma once

#include "formats/perfdata/reader.h"
#include "formats/perfdata/thread_notes.h"
#include "formats/perfdata/two_runs.h"
#include "record/session/output/hit_objects.h"
#include "record/session/output/output_file.h"

namespace bt::record::exact_trace {

struct TaskId {
  u32 pid = 0;
  u32 tid = 0;
};

// What the translator's run is for.
enum class Product : u8 {
  kTrace,
  kCounts,  // of each instruction, by call path
  kTotals,  // these two write no file
  kTotalsWithMisses,
};

// A trace is a recording as perf would make it with Intel PT for each thread. Code that no file
// holds goes into TEXT_POKE records, which perf skips in user space. Counts are ordinary samples.
//
// After a failure to write, everything is dropped, so that the program can still be let go.
class TraceFile {
 public:
  // With `first_run`, it replaces that file by one that starts with the same records.
  TraceFile(const OutputOptions& options, Product product, perfdata::Reader* first_run);

  // Nanoseconds; never the same twice, so that times order code changes and execution.
  u64 tick();

  void add_name(TaskId task, std::string_view name, bool exec);
  void add_fork(TaskId task, TaskId parent);
  void add_exit(TaskId task, TaskId parent);
  void add_mapping(u32 pid, u64 time, const perfdata::MappingToWrite& mapping);
  void add_code(u32 pid, u64 time, u64 address, Bytes code);
  // The build id of a mapped file, which is then listed and cached; empty if it has none.
  BuildId identify(u32 pid, const perfdata::MappingToWrite& mapping);

  perfdata::AuxtraceSource start_stream(TaskId task);
  void add_packets(perfdata::AuxtraceSource& stream, Bytes packets);

  // `callers` are return addresses, innermost first.
  void add_count(TaskId task, u64 time, u64 address, std::span<const u64> callers, u64 count);
  void add_notes(TaskId task, const perfdata::ThreadNotes& notes);
  void add_facts(const perfdata::TwoRuns& facts);

  // Empty unless writing has failed.
  const std::string& failure() const { return failure_; }
  // Returns the file's size.
  u64 finish();

 private:
  template <class Write>
  void guarded(const Write& write);
  perfdata::RecordOrigin origin(TaskId task, u64 time) const;
  void write_records();
  void start_trace(perfdata::Reader* first_run);

  OutputOptions options_;
  Product product_;
  perfdata::Attr attr_;
  u64 event_id_ = 1;
  std::optional<perfdata::Writer> writer_;
  perfdata::ByteWriter records_;
  perfdata::RecordBuilder builder_;
  std::vector<HitObject> objects_;
  std::string failure_;
  u64 time_ = 0;
  u32 streams_ = 0;
};

}  // namespace bt::record::exact_trace
