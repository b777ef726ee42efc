#include "replay/trace/segments.h"

#include "base/error.h"
#include "formats/perfdata/sample.h"

namespace bt::trace {

using namespace perfdata;
using namespace perfdata::intel_pt;

std::optional<BufferSettings> BufferSettings::parse(const Header& header, const Record& info) {
  ByteReader body = info.body();
  BufferSettings settings{.type = body.read<u32>()};
  if (settings.type != kAuxtraceType && settings.type != kBtsType) return std::nullopt;
  for (body.skip(4); body.remaining() >= 8;) settings.words.push_back(body.read<u64>());
  for (const Event& event : header.events)
    if (!settings.event && static_cast<u64>(event.attr.type) == settings[kPmu])
      settings.event = &event;
  if (settings.words.empty() || !settings.event || settings[kTimeShift] > 63)
    fail("the description of its trace is damaged");
  return settings;
}

bool BufferSettings::takes_snapshots() const {
  constexpr auto kOfBts = static_cast<Setting>(5);
  return (*this)[type == kBtsType ? kOfBts : kSnapshotMode];
}

u64 BufferSettings::time_at(u64 counter) const {
  const BufferSettings& setting = *this;
  if (!counter || !setting[kHasTimeZero]) return 0;
  const u64 shift = setting[kTimeShift];
  const u64 low = counter & ((u64{1} << shift) - 1);
  return setting[kTimeZero] + (counter >> shift) * setting[kTimeMultiplier] +
         (low * setting[kTimeMultiplier] >> shift);
}

BufferPiece BufferPiece::parse(const Record& record) {
  constexpr size_t kAuxtraceRecordSize = 48;
  ByteReader body = record.body();
  BufferPiece piece;
  piece.offset = body.skip(8).read<u64>();
  piece.reference = body.read<u64>();
  piece.buffer = body.read<u32>();
  piece.tid = body.read<i32>();
  piece.cpu = body.read<i32>();
  piece.bytes = ByteReader(record.bytes()).skip(kAuxtraceRecordSize).rest();
  return piece;
}

size_t repeated_bytes(Bytes earlier, Bytes later) {
  constexpr size_t kLeastProof = 16;
  constexpr size_t kMostPadding = 7;
  constexpr size_t kMostPasses = 32;  // over data that repeats itself
  if (later.size() < kLeastProof) return 0;
  const std::string_view text = as_text(earlier);
  const std::string_view start = as_text(later.first(kLeastProof));
  size_t budget = kMostPasses * text.size();
  for (size_t at = text.find(start); at != text.npos; at = text.find(start, at + 1)) {
    const Bytes rest = earlier.subspan(at);
    const size_t same = std::ranges::mismatch(rest, later).in1 - rest.begin();
    if (rest.size() - same <= kMostPadding && text.find_first_not_of('\0', at + same) == text.npos)
      return same;
    if (same > budget) break;
    budget -= same;
  }
  return 0;
}

std::optional<BufferLoss> BufferLoss::parse(const Record& record) {
  constexpr u64 kTruncated = 1;
  ByteReader body = record.body();
  const u64 offset = body.read<u64>();
  const u64 size = body.read<u64>();
  if (!(body.read<u64>() & kTruncated)) return std::nullopt;
  const SampleIdentity who = SampleIdentity::parse(record);
  return BufferLoss{offset + size, who.tid, who.cpu};
}

}  // namespace bt::trace
