#include "replay/trace/pt/pt_segments.h"

#include <intel-pt.h>

#include <algorithm>
#include <functional>
#include <memory>

#include "base/text.h"
#include "formats/perfdata/intel_pt.h"
#include "formats/perfdata/sample.h"

namespace bt::trace {
namespace {

using namespace perfdata;
using namespace perfdata::intel_pt;

constexpr unsigned kMostPacketsInSyncPoint = 64;
constexpr u64 kPadding = 7;  // at most this many zeros end a piece, and take no offsets

struct SyncPoint {
  size_t offset;
  u64 counter = 0;
  size_t size = 0;
};

std::vector<SyncPoint> find_sync_points(Bytes bytes) {
  pt_config config;
  pt_config_init(&config);
  config.begin = const_cast<u8*>(bytes.data());
  config.end = config.begin + bytes.size();
  const std::unique_ptr<pt_packet_decoder, void (*)(pt_packet_decoder*)> decoder(
      pt_pkt_alloc_decoder(&config), pt_pkt_free_decoder);
  std::vector<SyncPoint> points;
  while (decoder && pt_pkt_sync_forward(decoder.get()) >= 0) {
    u64 offset = 0;
    pt_pkt_get_sync_offset(decoder.get(), &offset);
    if (!points.empty() && offset <= points.back().offset) break;
    SyncPoint& point = points.emplace_back(SyncPoint{offset});
    unsigned count = 0;
    for (pt_packet packet; pt_pkt_next(decoder.get(), &packet, sizeof packet) >= 0;) {
      if (packet.type == ppt_tsc) point.counter = packet.payload.tsc.tsc;
      if (packet.type == ppt_psbend && pt_pkt_get_offset(decoder.get(), &offset) >= 0)
        point.size = offset - point.offset;
      if (packet.type == ppt_psbend || packet.type == ppt_ovf || ++count > kMostPacketsInSyncPoint)
        break;
    }
  }
  return points;
}

template <class Entry>
const Entry* latest_at(const std::map<i32, std::vector<Entry>>& lists, i32 key, u64 time) {
  const auto list = lists.find(key);
  if (list == lists.end()) return nullptr;
  const auto after = std::ranges::upper_bound(list->second, time, {}, &Entry::time);
  return after == list->second.begin() ? nullptr : &*std::prev(after);
}

}  // namespace

PtSegments::PtSegments(const Header& header, BufferSettings settings)
    : settings_(std::move(settings)),
      made_in_software_(settings_.event->name == kSoftwareEventName) {
  if (made_in_software_) return;

  const std::string id = header.text_feature(Feature::kCpuId);
  if (const auto words = bt::split(id, ",-"); words.size() >= 4 && words[0] == "GenuineIntel") {
    processor_.family = parse_unsigned(words[1]).value_or(0);
    processor_.model = parse_unsigned(words[2]).value_or(0);
    processor_.stepping = parse_unsigned(words[3]).value_or(0);
  }
  if (const u64 bits = settings_[kMtcFrequencyConfigBits])
    processor_.mtc_frequency = (settings_.event->attr.config & bits) >> std::countr_zero(bits) & 15;
  processor_.nominal_ratio = settings_[kNominalRatio];
  processor_.tsc_to_crystal_numerator = settings_[kTscToCrystalNumerator];
  processor_.tsc_to_crystal_denominator = settings_[kTscToCrystalDenominator];
}

bool PtSegments::has_clock() const {
  return !made_in_software_ && settings_[kHasTimeZero] &&
         (settings_.event->attr.config & settings_[kTscConfigBit]);
}

bool PtSegments::note(const Record& record) {
  switch (record.type()) {
    case RecordType::kAuxtrace:
      if (const Piece piece = Piece::parse(record); !piece.bytes.empty())
        buffers_[piece.buffer].push_back(piece);
      return true;
    case RecordType::kAux:
      if (const auto loss = BufferLoss::parse(record)) losses_.emplace(loss->offset, *loss);
      return false;
    case RecordType::kItraceStart:
    case RecordType::kSwitch:
    case RecordType::kSwitchCpuWide:
      note_switch(record);
      return false;
    default:
      return false;
  }
}

void PtSegments::note_switch(const Record& record) {
  const SampleIdentity who = SampleIdentity::parse(record);
  Switch change{who.time, who.pid, who.tid};
  const bool leaves = record.misc & misc::kSwitchOut;
  if (record.type() == RecordType::kSwitch && leaves) return;
  if (record.type() == RecordType::kItraceStart || leaves) {
    ByteReader body = record.body();
    change.pid = body.read<i32>();
    change.tid = body.read<i32>();
  }
  if (record.type() == RecordType::kItraceStart) starts_[change.tid].push_back(change);
  if (who.cpu >= 0) switches_[who.cpu].push_back(change);
}

Context PtSegments::context_at(const PtSegment& segment, u64 counter) const {
  constexpr u64 kCounterRange = u64{1} << 56;
  Context context = segment.context;
  if (counter && settings_[kHasTimeZero]) {
    counter += (segment.reference - counter + kCounterRange / 2) & -kCounterRange;
    context.time = std::clamp(settings_.time_at(counter), context.time, segment.end_time);
  }
  const u64 time = context.time ? context.time : ~u64{0};
  const Switch* running = context.cpu >= 0 ? latest_at(switches_, context.cpu, time)
                                           : latest_at(starts_, context.tid, time);
  if (running) {
    context.pid = running->pid;
    context.tid = running->tid;
  }
  return context;
}

bool PtSegments::loses_data_after(const Piece& piece) const {
  const u64 end = piece.offset + piece.bytes.size();
  for (auto it = losses_.lower_bound(end - std::min(end, kPadding));
       it != losses_.end() && it->first <= end; ++it)
    if (piece.cpu >= 0 ? it->second.cpu == piece.cpu : it->second.tid == piece.tid) return true;
  return false;
}

PtSegment& PtSegments::add_segment(const Piece& piece, u64 earliest, u64 counter) {
  PtSegment& segment = segments_.emplace_back();
  segment.reference = piece.reference;
  segment.context = {.pid = piece.tid, .tid = piece.tid, .cpu = piece.cpu, .time = earliest};
  segment.context = context_at(segment, counter);
  return segment;
}

void PtSegments::split_buffer(std::span<const Piece> pieces, const HaveRead& have_read) {
  bool open = false;  // the last segment goes on in the next piece
  const size_t first = segments_.size();
  Bytes previous;
  u64 end = 0;
  u64 time = 0;
  for (const Piece& piece : pieces) {
    Bytes bytes = piece.bytes;
    bool follows_on = piece.offset <= end;
    if (const u64 behind = end - piece.offset; behind > kPadding && settings_.takes_snapshots()) {
      const size_t seen = repeated_bytes(previous, bytes);
      bytes = bytes.subspan(seen);
      follows_on = seen > 0;
      end = 0;
    } else if (behind > kPadding && follows_on) {
      bytes = bytes.subspan(std::min<u64>(behind, bytes.size()));
    }
    if (open && !follows_on) {
      segments_.back().lossy = true;
      open = false;
    }
    end = std::max(end, piece.offset + piece.bytes.size());
    previous = piece.bytes;

    const std::vector<SyncPoint> points = find_sync_points(bytes);
    have_read(bytes.size());
    if (segments_.size() == first) {
      // A buffer begins with a synchronization point. Only a snapshot may begin anywhere.
      const bool is_excused =
          settings_.takes_snapshots() && (!points.empty() || &piece != &pieces.back());
      const Bytes skipped = points.empty() ? bytes : bytes.first(points[0].offset);
      if (!is_excused && std::ranges::any_of(skipped, std::identity()))
        add_segment(piece, time, 0).headless = true;
    }

    size_t taken = 0;
    for (const SyncPoint& point : points) {
      if (open) {
        segments_.back().parts.push_back(bytes.subspan(taken, point.offset - taken));
        segments_.back().next = bytes.subspan(point.offset);
      }
      PtSegment& segment = add_segment(piece, time, point.counter);
      segment.header_size = point.size;
      time = segment.context.time;
      if (segments_.size() > first + 1) segments_.end()[-2].end_time = time;
      taken = point.offset;
      open = true;
    }
    if (!open) continue;
    segments_.back().parts.push_back(bytes.subspan(taken));
    segments_.back().lossy = loses_data_after(piece);
    open = !segments_.back().lossy;
  }
}

std::vector<Segments::Extent> PtSegments::cut(const HaveRead& have_read) {
  for (auto* lists : {&switches_, &starts_})
    for (auto& [key, list] : *lists) std::ranges::stable_sort(list, {}, &Switch::time);
  for (const auto& [index, pieces] : buffers_) split_buffer(pieces, have_read);
  std::ranges::stable_sort(segments_, {}, [](const PtSegment& s) { return s.context.time; });
  std::vector<Extent> extents;
  for (const PtSegment& segment : segments_) {
    Extent& extent = extents.emplace_back(Extent{segment.context.time});
    for (const Bytes part : segment.parts) extent.size += part.size();
  }
  return extents;
}

void PtSegments::decode(size_t index, BlockCache& blocks, Path& path) const {
  const PtSegment& segment = segments_[index];
  if (!segment.headless) return decode_segment(*this, segment, blocks, plain_.local(), path);
  path.begin_stretch(segment.context, 0);
  path.add_gap({Gap::Code::kBadPacket});
}

std::unique_ptr<Segments> make_pt_segments(const perfdata::Header& header,
                                           BufferSettings settings) {
  return std::make_unique<PtSegments>(header, std::move(settings));
}

}  // namespace bt::trace
