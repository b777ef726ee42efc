#include "formats/perfdata/header.h"

#include <bit>

#include "base/error.h"
#include "formats/perfdata/features.h"

namespace bt::perfdata {
namespace {

u8 size_of(const Attr& attr, u64 fields) { return 8 * std::popcount(attr.sample_type & fields); }

u8 offset_of(const Attr& attr, u64 wanted, u64 earlier) {
  return attr.samples(wanted) ? kRecordHeaderSize + size_of(attr, earlier) : 0;
}

}  // namespace

void Header::add_event(const Attr& attr, std::vector<u64> ids) {
  using namespace field;
  if (events.size() == kMaxEvents) fail("it has more than {} events", kMaxEvents);
  Event& event = events.emplace_back();
  event.index = event.leader = events.size() - 1;
  event.attr = attr;
  event.name = attr.default_name();
  event.swapped = swapped;
  event.ip_offset = offset_of(attr, kIp, kIdentifier);
  event.tid_offset = offset_of(attr, kTid, kIdentifier | kIp);
  event.time_offset = offset_of(attr, kTime, kIdentifier | kIp | kTid);
  if (attr.is(AttrFlag::kSampleIdAll))
    event.trailer_size = size_of(attr, kTid | kTime | kId | kStreamId | kCpu | kIdentifier);
  for (const u64 id : ids) add_id(id, event.index);
  event.ids = std::move(ids);

  if (event.index != 0) return;
  if (attr.samples(kIdentifier)) {
    id_offset_in_sample_ = kRecordHeaderSize;
    id_offset_from_end_ = 8;
  } else if (attr.samples(kId)) {
    id_offset_in_sample_ = offset_of(attr, kId, kIp | kTid | kTime | kAddr);
    id_offset_from_end_ = size_of(attr, kId | kStreamId | kCpu);
  }
}

const Event* Header::event_with_id(u64 id) const {
  const auto found = event_by_id_.find(id);
  return found == event_by_id_.end() ? nullptr : &events[found->second];
}

const Event* Header::event_of(Bytes record, bool is_sample) const {
  if (events.empty()) return nullptr;
  const Event* first = &events.front();
  if (events.size() == 1 || id_offset_in_sample_ == 0) return first;
  if (!is_sample && (first->trailer_size == 0 || record.size() < id_offset_from_end_)) return first;
  const size_t offset = is_sample ? id_offset_in_sample_ : record.size() - id_offset_from_end_;
  if (offset + 8 > record.size()) return nullptr;
  const u64 id = load<u64>(&record[offset], swapped);
  const Event* event = event_with_id(id);
  // Records that the recorder made up itself have the id 0.
  return event || (is_sample && id != 0) ? event : first;
}

ByteReader Header::feature(Feature which) const {
  const auto found = features.find(which);
  return found == features.end() ? ByteReader() : ByteReader(found->second, swapped);
}

std::string Header::text_feature(Feature which) const {
  try {
    ByteReader in = feature(which);
    return in.done() ? "" : std::string(read_feature_string(in));
  } catch (const Error&) {
    return "";
  }
}

}  // namespace bt::perfdata
