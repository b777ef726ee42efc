#pragma once

#include <absl/container/node_hash_map.h>

#include <deque>
#include <map>
#include <memory>

#include "formats/perfdata/writer_records.h"

namespace bt::record {

class LiveBinary;
class LiveGeneratedCode;

// What one record has mapped.
struct MappedSource {
  perfdata::MappingToWrite mapping;
  // The code that was there, if this is memory over a part of it: that may be a copy, made to get
  // huge pages.
  std::shared_ptr<MappedSource> beneath;
  // The unwinder's: null if it is no binary.
  std::optional<std::shared_ptr<LiveBinary>> binary;

  u64 offset_of(u64 address) const { return address - mapping.start + mapping.file_offset; }
};

struct LiveProcess {
  struct Range {
    u64 end;
    std::shared_ptr<MappedSource> source;
  };

  std::map<u64, Range> ranges;         // by start
  std::map<i32, std::string> threads;  // their names
  std::string jit_dump;
  std::shared_ptr<LiveGeneratedCode> generated;  // the unwinder's

  // Null where nothing is mapped.
  const std::pair<const u64, Range>* range_at(u64 address) const;
};

// The processes of this moment, following the records in time order. Unlike a reader's model it
// keeps no past, so its memory stays flat however long a recording runs.
class LiveTasks {
 public:
  void apply(const perfdata::Record& record);

  // Null if no record has told of it.
  LiveProcess* find(i32 pid);
  // Records that tell of all, for a file that starts here.
  void describe(perfdata::RecordBuilder& records, u64 event_id) const;

 private:
  void apply_mapping(const perfdata::Record& record);
  void apply_fork(const perfdata::TaskRecord& fork);
  void apply_exit(const perfdata::TaskRecord& exit);

  absl::node_hash_map<i32, LiveProcess> processes_;
  std::deque<std::pair<u64, i32>> ended_;  // times and processes: samples come after an exit
};

}  // namespace bt::record
