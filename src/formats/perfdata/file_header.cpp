#include "formats/perfdata/file_header.h"

#include <array>

#include "base/error.h"
#include "formats/perfdata/features.h"

namespace bt::perfdata {
namespace {

constexpr size_t kHeaderSizeWithoutFeatures = 72;
constexpr size_t kSectionSize = 16;
constexpr u64 kEventUpdateName = 2;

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
