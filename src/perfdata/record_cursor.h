#pragma once

#include "perfdata/byte_stream.h"
#include "perfdata/record.h"

namespace bt::perfdata {

// Cuts one stream into records, and replaces compressed records by those inside them.
class RecordCursor {
 public:
  RecordCursor(std::unique_ptr<ByteStream> stream, bool swapped, u64 start_offset)
      : stream_(std::move(stream)), swapped_(swapped), start_offset_(start_offset) {}

  // Fills all but the record's event and time. False at the end; throws Error at damage.
  bool next(Record& record);
  // Holds the last record.
  const std::shared_ptr<const Chunk>& chunk() const { return source_->chunk(); }

  u64 consumed() const { return stream_->consumed(); }
  u64 offset() const { return start_offset_ + consumed(); }
  bool may_block() const { return stream_->may_block(); }

 private:
  bool cut(ByteStream& stream, Record& record);

  std::unique_ptr<ByteStream> stream_;
  std::unique_ptr<ZstdStream> inflated_;
  bool inflating_ = false;
  const ByteStream* source_ = nullptr;
  bool swapped_;
  u64 start_offset_;
};

}  // namespace bt::perfdata
