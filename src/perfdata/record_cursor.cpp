#include "perfdata/record_cursor.h"

#include "base/error.h"

namespace bt::perfdata {
namespace {

constexpr u64 kMaxPayload = u64{2} << 30;

// Two types are followed by bytes that their size does not cover.
u64 payload_size(const Record& record) {
  if (record.type() == RecordType::kTracingData) return record.body().read<u32>();
  return record.type() == RecordType::kAuxtrace ? record.body().read<u64>() : 0;
}

// `perf record -o - 2>&1` leaves its closing words after the last record.
bool is_closing_text(Bytes rest) { return as_text(rest).starts_with("[ perf record: "); }

}  // namespace

bool RecordCursor::cut(ByteStream& stream, Record& record) {
  Bytes window = stream.peek(kRecordHeaderSize);
  if (window.size() < kRecordHeaderSize) return false;
  const u32 type = load<u32>(window.data(), swapped_);
  record.type_number = type <= UINT8_MAX ? type : 0;
  record.misc = load<u16>(&window[4], swapped_);
  record.size = load<u16>(&window[6], swapped_);
  record.swapped = swapped_;
  if (record.size < kRecordHeaderSize) fail("a record has the impossible size {}", record.size);
  if (type > UINT16_MAX) {
    if (is_closing_text(window)) return false;
    fail("a record has the impossible type {}", type);
  }

  window = stream.peek(record.size);
  if (window.size() < record.size) return false;
  record.data = window.data();
  if (const u64 payload = payload_size(record)) {
    if (payload > kMaxPayload) fail("a record claims {} bytes, over the limit of 2 GiB", payload);
    record.size += payload;
    window = stream.peek(record.size);
    if (window.size() < record.size) return false;
    record.data = window.data();
  }
  stream.consume(record.size);
  source_ = &stream;
  return true;
}

bool RecordCursor::next(Record& record) {
  if (inflating_ && cut(*inflated_, record)) return true;
  inflating_ = false;
  if (!cut(*stream_, record)) {
    const Bytes rest = stream_->peek(1);
    if (!rest.empty() && !is_closing_text(rest)) fail("its last record is cut short");
    return false;
  }
  if (record.type() == RecordType::kCompressed || record.type() == RecordType::kCompressed2) {
    ByteReader body = record.body();
    const bool has_length = record.type() == RecordType::kCompressed2;
    if (!inflated_) inflated_ = std::make_unique<ZstdStream>();
    inflated_->feed(has_length ? body.bytes(body.read<u64>()) : body.rest());
    inflating_ = true;
  }
  return true;
}

}  // namespace bt::perfdata
