#pragma once

#include "formats/perfdata/byte_stream.h"
#include "formats/perfdata/record.h"

namespace bt::perfdata {

// Cuts one stream into records, and replaces compressed records by those inside them. After
// damage it goes on at the next bytes that are credible as records.
class RecordCursor {
 public:
  struct Damage {
    u64 places = 0;
    u64 bytes = 0;  // that were skipped
    u64 first_offset = 0;
    std::string first_cause;
    std::string inflating_error;
    u64 cut_bytes = 0;  // of a last record that is not whole
  };

  RecordCursor(std::unique_ptr<ByteStream> stream, const Header& header, u64 start_offset)
      : stream_(std::move(stream)),
        header_(&header),
        start_offset_(start_offset),
        may_wait_(stream_->may_wait()) {}

  // Fills all but the record's event and time. False at the end. Throws Error if reading fails.
  bool next(Record& record);
  // Holds the last record.
  const std::shared_ptr<const Chunk>& chunk() const { return source_->chunk(); }

  u64 consumed() const { return stream_->consumed(); }
  u64 offset() const { return start_offset_ + consumed(); }
  bool may_block() const { return stream_->may_block(); }
  const Damage& damage() const { return damage_; }

 private:
  // An end of the input that may turn out to be just one cut record.
  struct Tail {
    Damage before;
    u64 bytes;
  };
  enum class Cut { kRecord, kNeedsMore, kDamaged };

  Cut try_cut(ByteStream& stream, Record& record, std::string& cause) const;
  bool cut(ByteStream& stream, Record& record);
  bool next_inflated(Record& record);
  void start_inflating(const Record& record);
  void note_damage(std::string cause);
  void note_skipped(const ByteStream& stream, u64 bytes);

  std::unique_ptr<ByteStream> stream_;
  std::unique_ptr<ZstdStream> inflated_;
  bool inflating_ = false;
  bool awaits_frame_ = false;  // the compressed stream broke, and only a new one can be read
  const ByteStream* source_ = nullptr;
  const ByteStream* searching_in_ = nullptr;
  const Header* header_;
  u64 start_offset_;
  bool may_wait_;
  u64 known_time_ = 0;  // of the first sample, against which doubtful ones are judged
  Damage damage_;
  std::optional<Tail> tail_;
  u64 places_when_fed_ = 0;
  double skipped_inflated_ = 0;
};

// Telling records from other bytes, for use near damage. Records have no checksums, so these look
// for the values that no kernel writes.
// Whether the 8 bytes at `start` have a known type and a size that suits it.
bool is_credible_header(const u8* start, bool swapped);

// False for a sample that is longer or shorter than its fields.
bool has_fitting_size(Record record, const Header& header);

// Judges a whole record by its fields. `known_time` is any good sample's time, or 0.
bool is_credible(Record record, const Header& header, u64 known_time);

// 0 if the sample has none.
u64 time_of_sample(const Record& record, const Header& header);

}  // namespace bt::perfdata
