#include "formats/perfdata/record_cursor.h"

#include "base/error.h"
#include "base/fast_memory.h"
#include "formats/perfdata/sample.h"

namespace bt::perfdata {
namespace {

constexpr u64 kMaxPayload = u64{2} << 30;
constexpr std::string_view kZstdMagic = "\x28\xb5\x2f\xfd";

// Two types are followed by bytes that their size does not cover.
u64 payload_size(const Record& record) {
  if (record.size < kRecordHeaderSize + 4) return 0;
  if (record.type() == RecordType::kTracingData) return record.body().read<u32>();
  const bool has_trace =
      record.type() == RecordType::kAuxtrace && record.size >= kRecordHeaderSize + 8;
  return has_trace ? record.body().read<u64>() : 0;
}

// `perf record -o - 2>&1` leaves its closing words after the last record.
bool is_closing_text(Bytes rest) { return as_text(rest).starts_with("[ perf record: "); }

// Unknown types are allowed: the recording may be newer than this program.
bool is_possible_header(const u8* start, bool swapped) {
  return load<u32>(start, swapped) <= UINT16_MAX &&
         load<u16>(start + 6, swapped) >= kRecordHeaderSize;
}

bool is_sample_header(const u8* start, bool swapped) {
  return RecordType{load<u32>(start, swapped)} == RecordType::kSample &&
         load<u16>(start + 6, swapped) % 8 == 0 && load<u16>(start + 6) != 0;
}

bool is_compressed(const Record& record) {
  return record.type() == RecordType::kCompressed || record.type() == RecordType::kCompressed2;
}

// Among small records any line may hold one. Large ones are mostly alike in size.
void fetch_later_headers(Bytes window, size_t record_size) {
  constexpr size_t kSmall = 512;
  const size_t start = 8 * std::max(record_size, kSmall);
  const size_t end = std::min(window.size(), start + (record_size < kSmall ? record_size : 1));
  for (size_t offset = start; offset < end; offset += kCacheLine) prefetch(&window[offset]);
}

constexpr u64 kLongestRecording = u64{30} * 24 * 3600 * 1'000'000'000;
constexpr u64 kLargestPeriod = u64{1} << 44;
constexpr i32 kLargestPid = 1 << 22;  // PID_MAX_LIMIT
constexpr u64 kKnownFields = (field::kWeightStruct << 1) - 1 - field::kAux;

// Tight where nothing else can be checked: a false record would swallow the true ones after it.
size_t largest_size(RecordType type) {
  using enum RecordType;
  if (type == kSample || type == kCompressed || type == kCompressed2) return UINT16_MAX;
  if (type == kCallchainDeferred) return 4400;
  return type == kMmap || type == kMmap2 ? 4400 : 112;
}

bool is_pid(i32 pid) { return pid >= -1 && pid <= kLargestPid; }

bool is_near(u64 time, u64 known_time) {
  return known_time == 0 ||
         std::max(time, known_time) - std::min(time, known_time) < kLongestRecording;
}

bool is_credible_sample(const Record& record, u64 known_time) {
  const Attr& attr = record.event->attr;
  const Sample sample = Sample::parse(record);
  if (!(attr.sample_type & ~kKnownFields) && sample.unread_bytes >= 8) return false;
  if (attr.samples(field::kTime) && (sample.time == 0 || !is_near(sample.time, known_time)))
    return false;
  if (attr.samples(field::kPeriod) && (sample.period == 0 || sample.period > kLargestPeriod))
    return false;
  return is_pid(sample.pid) && is_pid(sample.tid) && sample.cpu_mode() != CpuMode::kUnknown;
}

bool has_credible_body(const Record& record) {
  using enum RecordType;
  if (record.type() == kMmap || record.type() == kMmap2) {
    const MmapRecord mmap = MmapRecord::parse(record);
    return is_pid(mmap.pid) && (mmap.path.starts_with('/') || mmap.path.starts_with('['));
  }
  if (record.type() == kComm) {
    const CommRecord comm = CommRecord::parse(record);
    return is_pid(comm.pid) && is_pid(comm.tid) && !comm.name.empty();
  }
  if (record.type() == kFork || record.type() == kExit) {
    const TaskRecord task = TaskRecord::parse(record);
    return is_pid(task.pid) && is_pid(task.tid) && is_pid(task.parent_pid);
  }
  return true;
}

}  // namespace

// Sets `cause` if this is where damage begins.
RecordCursor::Cut RecordCursor::try_cut(ByteStream& stream, Record& record,
                                        std::string& cause) const {
  const bool swapped = header_->swapped;
  const bool searching = searching_in_ == &stream;
  Bytes window = stream.peek(kRecordHeaderSize);
  if (window.size() < kRecordHeaderSize) return Cut::kNeedsMore;
  if (searching && !is_credible_header(window.data(), swapped)) return Cut::kDamaged;
  const u32 type = load<u32>(window.data(), swapped);
  record.type_number = type <= UINT8_MAX ? type : 0;
  record.misc = load<u16>(&window[4], swapped);
  record.size = load<u16>(&window[6], swapped);
  record.swapped = swapped;
  if (!is_possible_header(window.data(), swapped)) [[unlikely]] {
    if (is_closing_text(stream.peek(16))) return Cut::kNeedsMore;
    cause = record.size < kRecordHeaderSize
                ? fmt::format("a record has the impossible size {}", record.size)
                : fmt::format("a record has the impossible type {}", type);
    return Cut::kDamaged;
  }

  // A pipe is not waited on for the next header, which only serves as a check.
  const size_t wanted_after = may_wait_ && !searching ? 0 : kRecordHeaderSize;
  window = stream.peek(record.size + wanted_after);
  if (window.size() < record.size) return Cut::kNeedsMore;
  record.data = window.data();
  fetch_later_headers(window, record.size);
  if (const u64 payload = payload_size(record)) [[unlikely]] {
    if (payload > kMaxPayload) {
      if (!searching)
        cause = fmt::format("a record claims {} bytes, over the limit of 2 GiB", payload);
      return Cut::kDamaged;
    }
    record.size += payload;
    window = stream.peek(record.size + wanted_after);
    if (window.size() < record.size) return Cut::kNeedsMore;
    record.data = window.data();
  }

  // Nothing in a compressed record can be checked, so it counts only where there are others.
  if (searching && is_compressed(record) && !inflated_ && !awaits_frame_ &&
      as_text(record.bytes()).substr(0, 20).find(kZstdMagic) == std::string_view::npos)
    return Cut::kDamaged;
  const Bytes after = window.subspan(record.size);
  const bool is_last = after.size() < kRecordHeaderSize;
  if (searching)
    return (is_last || is_credible_header(after.data(), swapped)) &&
                   is_credible(record, *header_, known_time_)
               ? Cut::kRecord
               : Cut::kDamaged;
  if (is_last || is_sample_header(after.data(), swapped) ||
      is_credible_header(after.data(), swapped) || is_closing_text(after)) [[likely]]
    return Cut::kRecord;
  // Damage that shows in the next header has probably begun inside this record.
  if (is_possible_header(after.data(), swapped) ? has_fitting_size(record, *header_)
                                                : is_credible(record, *header_, known_time_))
    return Cut::kRecord;
  cause = "a record holds impossible values";
  return Cut::kDamaged;
}

bool RecordCursor::cut(ByteStream& stream, Record& record) {
  for (std::string cause;;) {
    const Cut result = try_cut(stream, record, cause);
    if (result == Cut::kRecord) [[likely]]
      break;
    if (result == Cut::kNeedsMore) {
      const Bytes rest = stream.peek(1);
      if (&stream != stream_.get() || rest.empty() || is_closing_text(rest)) return false;
      // At the end of the input: either the last record is cut, or a damaged size points past it.
      if (searching_in_ != &stream) {
        searching_in_ = &stream;
        tail_ = Tail{damage_, rest.size()};
        note_damage("a record reaches past the end");
      }
    } else if (searching_in_ != &stream) {
      searching_in_ = &stream;
      note_damage(std::move(cause));
    }
    stream.consume(1);
    note_skipped(stream, 1);
  }
  if (searching_in_ == &stream) [[unlikely]] {
    searching_in_ = nullptr;
    tail_.reset();
  }
  if (known_time_ == 0 && record.type() == RecordType::kSample)
    known_time_ = time_of_sample(record, *header_);
  stream.consume(record.size);
  source_ = &stream;
  return true;
}

void RecordCursor::note_damage(std::string cause) {
  if (damage_.places++ > 0) return;
  damage_.first_offset = offset();
  damage_.first_cause = std::move(cause);
}

// Damage is measured in bytes of the file.
void RecordCursor::note_skipped(const ByteStream& stream, u64 bytes) {
  if (&stream == stream_.get()) {
    damage_.bytes += bytes;
    return;
  }
  skipped_inflated_ += static_cast<double>(bytes) * inflated_->shrinkage();
  for (; skipped_inflated_ > 0; --skipped_inflated_) ++damage_.bytes;
}

bool RecordCursor::next_inflated(Record& record) {
  try {
    if (cut(*inflated_, record)) return true;
  } catch (const Error& error) {
    if (damage_.inflating_error.empty()) damage_.inflating_error = error.what();
    note_damage("compressed data ends");
    damage_.bytes += inflated_->unread_input();
    inflated_.reset();
    if (searching_in_ != stream_.get()) searching_in_ = nullptr;
    awaits_frame_ = true;
  }
  inflating_ = false;
  return false;
}

void RecordCursor::start_inflating(const Record& record) {
  ByteReader body = record.body();
  Bytes payload = body.rest();
  if (record.type() == RecordType::kCompressed2) {
    const u64 length = body.remaining() >= 8 ? body.read<u64>() : 0;
    payload = body.rest().first(std::min<u64>(length, body.remaining()));
  }
  if (damage_.places != places_when_fed_ && inflated_) {
    // What follows a gap would be copied together from the wrong history.
    inflated_.reset();
    searching_in_ = nullptr;
    awaits_frame_ = true;
  }
  if (awaits_frame_ && !as_text(payload).starts_with(kZstdMagic)) {
    damage_.bytes += record.size;
    return;
  }
  awaits_frame_ = false;
  if (!inflated_) inflated_ = std::make_unique<ZstdStream>();
  inflated_->feed(payload);
  inflating_ = true;
}

bool RecordCursor::next(Record& record) {
  if (inflating_) {
    const bool found = next_inflated(record);
    places_when_fed_ = damage_.places;
    if (found) return true;
  }
  if (!cut(*stream_, record)) {
    if (tail_) {
      damage_ = tail_->before;
      damage_.cut_bytes = tail_->bytes;
    } else if (inflated_ && !inflated_->peek(1).empty()) {
      damage_.cut_bytes = 1;
    }
    return false;
  }
  if (is_compressed(record)) start_inflating(record);
  return true;
}

bool is_credible_header(const u8* start, bool swapped) {
  const auto type = RecordType{load<u32>(start, swapped)};
  const u16 size = load<u16>(start + 6, swapped);
  if (type > RecordType::kBpfMetadata || record_type_name(type).empty()) return false;
  if (type == RecordType::kFinishedRound || type == RecordType::kFinishedInit)
    return size == kRecordHeaderSize;
  if (type >= RecordType::kAttr ? load<u16>(start + 4) != 0 : size % 8 != 0) return false;
  return size >= kRecordHeaderSize && size <= largest_size(type);
}

bool has_fitting_size(Record record, const Header& header) try {
  record.event =
      record.type() == RecordType::kSample ? header.event_of(record.bytes(), true) : nullptr;
  return !record.event || (record.event->attr.sample_type & ~kKnownFields) ||
         Sample::parse(record).unread_bytes < 8;
} catch (const Error&) {
  return false;
}

bool is_credible(Record record, const Header& header, u64 known_time) try {
  if (record.type_number == 0 || record.type() >= RecordType::kAttr) return true;
  const bool is_sample = record.type() == RecordType::kSample;
  record.event = header.event_of(record.bytes(), is_sample);
  if (!record.event) return header.events.empty();
  if (is_sample) return is_credible_sample(record, known_time);
  const SampleIdentity identity = SampleIdentity::parse(record);
  return is_pid(identity.pid) && (identity.time == 0 || is_near(identity.time, known_time)) &&
         has_credible_body(record);
} catch (const Error&) {
  return false;
}

u64 time_of_sample(const Record& record, const Header& header) {
  const Event* event = header.event_of(record.bytes(), true);
  if (!event || event->time_offset == 0 || event->time_offset + 8U > record.size) return 0;
  return load<u64>(record.data + event->time_offset, record.swapped);
}

}  // namespace bt::perfdata
