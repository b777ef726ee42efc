#pragma once

#include "formats/perfdata/reader.h"

namespace bt::perfdata {

// Records, and the memory that they point into.
struct RecordBatch {
  std::vector<Record> records;
  std::vector<std::shared_ptr<const Chunk>> chunks;
};

// Sorts records by time. Each CPU has its own buffer, and the recorder marks every pass over the
// buffers as a round: once a round ends, nothing older than the previous round can still come.
class TimeOrder {
 public:
  explicit TimeOrder(Reader& reader);

  // Replaces the batch by the next records. False when there are none.
  bool next(RecordBatch& batch);
  // Records that came after younger ones had already left.
  u64 late_records() const { return late_records_; }

 private:
  struct Entry {
    Record record;
    size_t chunk;  // in held_
  };
  struct HeldChunk {
    std::shared_ptr<const Chunk> chunk;
    size_t records = 0;
    u64 last_batch = 0;
  };

  void read_one();
  size_t hold(const std::shared_ptr<const Chunk>& chunk);
  void sort_waiting();
  void release_until(u64 time);
  void take(const Entry& entry, RecordBatch& batch);

  Reader& reader_;
  bool sorts_;
  bool ended_ = false;
  std::vector<Entry> waiting_;
  std::vector<Entry> ready_;
  std::vector<Entry> scratch_;
  size_t next_ready_ = 0;
  std::vector<HeldChunk> held_;
  std::vector<size_t> free_slots_;
  size_t newest_slot_ = 0;
  size_t held_bytes_ = 0;
  u64 batch_number_ = 0;
  u64 newest_time_ = 0;
  u64 previous_round_time_ = 0;
  u64 released_time_ = 0;
  u64 late_records_ = 0;
};

}  // namespace bt::perfdata
