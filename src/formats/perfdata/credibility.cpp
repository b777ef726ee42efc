#include "formats/perfdata/credibility.h"

#include "base/error.h"
#include "formats/perfdata/sample.h"

namespace bt::perfdata {
namespace {

constexpr u64 kLongestRecording = u64{30} * 24 * 3600 * 1'000'000'000;
constexpr u64 kLargestPeriod = u64{1} << 44;
constexpr i32 kLargestPid = 1 << 22;                                            // PID_MAX_LIMIT
constexpr u64 kKnownFields = (field::kWeightStruct << 1) - 1 - (u64{1} << 20);  // not AUX

// Tight where nothing else can be checked: a false record would swallow the true ones after it.
size_t largest_size(RecordType type) {
  using enum RecordType;
  if (type == kSample || type == kCompressed || type == kCompressed2) return UINT16_MAX;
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
