#include "formats/perfdata/header.h"

#include <array>
#include <bit>

#include "base/error.h"

namespace bt::perfdata {
namespace {

u8 size_of(const Attr& attr, u64 fields) { return 8 * std::popcount(attr.sample_type & fields); }

u8 offset_of(const Attr& attr, u64 wanted, u64 earlier) {
  return attr.samples(wanted) ? kRecordHeaderSize + size_of(attr, earlier) : 0;
}

void apply_event_descriptions(ByteReader in, Header& header) {
  const u32 count = in.read<u32>();
  const u32 attr_size = in.read<u32>();
  for (u32 i = 0; i < count; ++i) {
    const u32 id_count = in.skip(attr_size).read<u32>();
    const std::string_view name = read_feature_string(in);
    const Words ids = in.words(id_count);
    if (ids.empty() && header.piped) continue;  // perf calls those by their attributes
    const Event* event = ids.empty() ? nullptr : header.event_with_id(ids[0]);
    const u32 index = event ? event->index : i;
    if (index < header.events.size() && !name.empty()) header.events[index].name = name;
  }
}

void apply_groups(ByteReader in, Header& header) {
  u64 next_free = 0;
  for (u32 count = in.read<u32>(); count > 0; --count) {
    const std::string_view name = read_feature_string(in);
    const u64 leader = in.read<u32>();
    const u64 end = leader + in.read<u32>();
    if (leader < next_free || end <= leader || end > header.events.size())
      fail("a group names events that it cannot have");
    header.events[leader].group_name = name == "{anon_group}" ? "" : name;
    for (next_free = leader; next_free < end; ++next_free) header.events[next_free].leader = leader;
  }
}

void apply_build_ids(ByteReader in, Header& header) {
  while (!in.done()) header.build_ids.push_back(read_build_id_entry(in));
}

constexpr size_t kHeaderSizeWithoutFeatures = 72;
constexpr size_t kSectionSize = 16;
constexpr u64 kEventUpdateName = 2;
constexpr u64 kBpfOutput = 10;

struct Section {
  u64 offset = 0;
  u64 size = 0;

  static Section read(ByteReader& in) { return {in.read<u64>(), in.read<u64>()}; }
  bool fits(Bytes file) const { return offset <= file.size() && size <= file.size() - offset; }
  Bytes of(Bytes file) const { return file.subspan(offset, size); }
};

std::vector<u64> read_ids(ByteReader in) {
  std::vector<u64> ids(in.remaining() / 8);
  for (u64& id : ids) id = in.read<u64>();
  return ids;
}

void read_events(Bytes file, Section table, u64 entry_size, Header& header) {
  if (entry_size < Attr::kSmallestSize + kSectionSize || entry_size > table.size)
    fail("its header gives event descriptions the impossible size {}", entry_size);
  if (!table.fits(file)) fail("its event descriptions lie beyond its end: it is cut short");
  ByteReader in(table.of(file), header.swapped);
  u64 id_bytes = 0;
  while (in.remaining() >= entry_size) {
    const Attr attr = Attr::parse(in.bytes(entry_size - kSectionSize), header.swapped);
    const Section ids = Section::read(in);
    id_bytes += ids.size;
    if (!ids.fits(file) || id_bytes > file.size()) fail("the ids of its events lie beyond its end");
    header.add_event(attr, read_ids(ByteReader(ids.of(file), header.swapped)));
  }
}

// The bitmap is an array of the writer's `long`. Every recording with features has a host name,
// which tells a big-endian 32-bit writer from a 64-bit one.
std::array<u64, 4> read_feature_bits(ByteReader& in) {
  std::array<u64, 4> bits{};
  for (u64& word : bits) word = in.read<u64>();
  const int hostname = static_cast<int>(Feature::kHostname);
  if (in.swapped() && !(bits[0] >> hostname & 1) && (bits[0] >> (32 + hostname) & 1))
    for (u64& word : bits) word = word << 32 | word >> 32;
  return bits;
}

// Returns false if some are missing.
bool read_features(Bytes file, u64 table_offset, const std::array<u64, 4>& bits, Header& header) {
  ByteReader in(file.subspan(table_offset), header.swapped);
  bool whole = true;
  u64 total = 0;
  for (u32 bit = 0; bit < 256; ++bit) {
    if (!(bits[bit / 64] >> bit % 64 & 1)) continue;
    if (in.remaining() < kSectionSize) return false;
    const Section section = Section::read(in);
    if (section.fits(file)) total += section.size;
    if (section.fits(file) && total <= 2 * file.size())
      header.features[Feature{bit}].assign(section.of(file).begin(), section.of(file).end());
    else
      whole = false;
  }
  return whole;
}

void apply_attr_record(ByteReader in, Header& header) {
  const u32 size = std::max<u32>(ByteReader(in).skip(4).read<u32>(), Attr::kSmallestSize);
  const Attr attr = Attr::parse(in.bytes(size), header.swapped);
  header.add_event(attr, read_ids(in));
}

void apply_event_update(ByteReader in, Header& header) {
  const u64 kind = in.read<u64>();
  const Event* event = header.event_with_id(in.read<u64>());
  if (event && kind == kEventUpdateName)
    header.events[event->index].name = in.padded_string(in.remaining());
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

std::string_view read_feature_string(ByteReader& in) { return in.padded_string(in.read<u32>()); }

BuildIdEntry read_build_id_entry(ByteReader& in) {
  const u16 flags = in.skip(4).read<u16>();
  ByteReader body = in.slice(in.read<u16>() - u64{kRecordHeaderSize});
  const Bytes id = body.skip(4).bytes(24);
  size_t size = BuildId::kRecordedSize;
  if (flags & misc::kBuildIdSize) size = std::min<size_t>(size, id[BuildId::kRecordedSize]);
  return {static_cast<CpuMode>(flags & misc::kCpuModeMask), BuildId(id.first(size)),
          std::string(body.padded_string(body.remaining()))};
}

std::vector<std::pair<u32, std::string_view>> read_pmu_names(const Header& header) {
  std::vector<std::pair<u32, std::string_view>> names;
  try {
    ByteReader in = header.feature(Feature::kPmuMappings);
    for (u32 count = in.read<u32>(); count > 0; --count) {
      const u32 type = in.read<u32>();
      names.emplace_back(type, read_feature_string(in));
    }
  } catch (const Error&) {
    return names;
  }
  return names;
}

std::vector<std::string> apply_features(Header& header) {
  std::vector<std::string> damaged;
  const auto apply = [&](Feature which, const char* name, void (*parse)(ByteReader, Header&)) {
    try {
      if (const ByteReader in = header.feature(which); !in.done()) parse(in, header);
    } catch (const Error&) {
      damaged.emplace_back(name);
    }
  };
  apply(Feature::kEventDesc, "event names", apply_event_descriptions);
  apply(Feature::kGroupDesc, "event groups", apply_groups);
  apply(Feature::kBuildId, "build ids", apply_build_ids);
  for (Event& event : header.events)
    event.attr.is_off_cpu = event.attr.type == EventType::kSoftware &&
                            event.attr.config == kBpfOutput &&
                            event.name.starts_with("offcpu-time");
  return damaged;
}

void read_magic(Bytes start, Header& header) {
  if (start.empty()) fail("it is empty");
  const u64 magic = start.size() >= 8 ? load<u64>(start.data()) : 0;
  header.swapped = magic == byte_swapped(kMagic);
  if (magic != kMagic && magic != kVersion1Magic && !header.swapped)
    fail("it is not a perf.data recording");
  if (start.size() < kPipeHeaderSize) fail("it is cut short inside its header");
  if (magic == kVersion1Magic) {
    // This magic is plain text, so only the header's small size gives the byte order away.
    header.version = 1;
    header.swapped = load<u64>(&start[8]) > UINT32_MAX;
  }
  header.piped = load<u64>(&start[8], header.swapped) == kPipeHeaderSize;
}

Bytes read_file_header(Bytes file, Header& header, std::vector<std::string>& problems) {
  ByteReader in(file, header.swapped);
  const u64 header_size = in.skip(8).read<u64>();
  if (header_size < kHeaderSizeWithoutFeatures || header_size > UINT16_MAX)
    fail("its header has the impossible size {}", header_size);
  if (header_size > file.size()) fail("it is cut short inside its header");
  const u64 entry_size = in.read<u64>();
  const Section events = Section::read(in);
  const Section data = Section::read(in);
  in.skip(kSectionSize);
  read_events(file, events, entry_size, header);

  header.data_offset = data.offset;
  header.data_size = data.size;
  if (data.offset < header_size || data.offset > file.size())
    fail("its header puts the records at byte {}, of {}", data.offset, file.size());
  const Bytes rest = file.subspan(data.offset);
  if (!data.fits(file)) {
    problems.push_back(
        fmt::format("it is cut short: it has {} of {} bytes of records", rest.size(), data.size));
    return rest;
  }
  const auto bits = header_size >= kFileHeaderSize ? read_feature_bits(in) : std::array<u64, 4>{};
  const bool whole = read_features(file, data.offset + data.size, bits, header);
  if (data.size == 0 && !rest.empty() && (!whole || header.features.empty())) {
    header.features.clear();
    problems.emplace_back("it was never finished, so it has no build ids or event names");
    return rest;
  }
  if (!whole) problems.emplace_back("the descriptions after its records are cut short");
  return data.of(file);
}

void apply_header_record(RecordType type, Bytes record, Header& header) {
  ByteReader in(record, header.swapped);
  if (type == RecordType::kBuildId) return header.build_ids.push_back(read_build_id_entry(in));
  in.skip(kRecordHeaderSize);
  const auto keep = [&](Feature which) {
    header.features[which].assign(in.rest().begin(), in.rest().end());
  };
  if (type == RecordType::kAttr) apply_attr_record(in, header);
  if (type == RecordType::kEventUpdate) apply_event_update(in, header);
  if (type == RecordType::kFeature) keep(static_cast<Feature>(in.read<u64>()));
  if (type == RecordType::kTracingData) {
    in.seek(load<u16>(&record[6], header.swapped));
    keep(Feature::kTracingData);
  }
}

}  // namespace bt::perfdata
