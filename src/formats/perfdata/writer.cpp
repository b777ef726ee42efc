#include "formats/perfdata/writer.h"

#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/error.h"

namespace bt::perfdata {
namespace {

constexpr size_t kSectionEntrySize = 16;  // an offset and a size
constexpr size_t kAuxtraceRecordSize = 48;
constexpr size_t kLargestPayload = 0xfff0;
constexpr size_t kFlushSize = 1 << 20;
// perf decompresses each record into a buffer whose size the COMPRESSED feature gives.
constexpr size_t kCompressionChunk = 256 << 10;
constexpr u32 kDecompressionBuffer = 2 * kCompressionChunk;

ByteWriter describe_events(std::span<const EventToWrite> events, u32 attr_size) {
  ByteWriter out;
  out.put<u32>(events.size()).put<u32>(attr_size);
  for (const EventToWrite& event : events) {
    append_attr(out, event.attr, attr_size);
    out.put<u32>(event.ids.size()).counted_string(event.name).words(event.ids);
  }
  return out;
}

ByteWriter describe_compression(int level, u64 ratio) {
  constexpr u32 kVersion = 0;
  constexpr u32 kZstd = 1;
  ByteWriter out;
  out.put<u32>(kVersion).put<u32>(kZstd).put<u32>(level).put<u32>(ratio);
  return out.put<u32>(kDecompressionBuffer);
}

}  // namespace

Writer::Writer(FileDescriptor fd, Options options, std::vector<EventToWrite> events,
               FeatureSections features)
    : fd_(std::move(fd)),
      options_(std::move(options)),
      features_(std::move(features)),
      zstd_(nullptr, ZSTD_freeCCtx) {
  u32 attr_size = 0;
  for (const EventToWrite& event : events) {
    attr_size = std::max(attr_size, attr_size_for(event.attr));
    if (event.attr.has_branch_history()) features_[Feature::kBranchStack];
  }
  features_[Feature::kEventDesc] = describe_events(events, attr_size);
  if (options_.compression_level) {
    zstd_.reset(ZSTD_createCCtx());
    if (!zstd_) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(zstd_.get(), ZSTD_c_compressionLevel, options_.compression_level);
    features_[Feature::kCompressed] = describe_compression(options_.compression_level, 0);
  }
  options_.pipe ? start_pipe(events, attr_size) : start_file(events, attr_size);
}

void Writer::start_file(std::span<const EventToWrite> events, u32 attr_size) {
  ByteWriter ids;
  ByteWriter attrs;
  for (const EventToWrite& event : events) {
    append_attr(attrs, event.attr, attr_size);
    attrs.put<u64>(kFileHeaderSize + ids.size()).put<u64>(event.ids.size() * 8);
    ids.words(event.ids);
  }
  attr_entry_size_ = attr_size + kSectionEntrySize;
  attrs_start_ = kFileHeaderSize + ids.size();
  data_start_ = attrs_start_ + attrs.size();
  if (!write_at(kFileHeaderSize, ids.append(attrs.bytes()).bytes())) fail_errno(options_.name);
  finish_round();  // perf takes an empty data section for a damaged file
  flush();
}

void Writer::start_pipe(std::span<const EventToWrite> events, u32 attr_size) {
  constexpr u64 kUpdateName = 2;
  to_write_.put<u64>(kMagic).put<u64>(kPipeHeaderSize);
  for (const EventToWrite& event : events) {
    append_attr(to_write_.begin_record(RecordType::kAttr), event.attr, attr_size);
    to_write_.words(event.ids).end_record();
  }
  for (const auto& [feature, content] : features_)
    if (feature != Feature::kTracingData) add_feature_records(feature, content.bytes());
  for (const EventToWrite& event : events) {
    if (event.ids.empty()) continue;
    to_write_.begin_record(RecordType::kEventUpdate).put<u64>(kUpdateName).put<u64>(event.ids[0]);
    to_write_.padded_string(event.name).end_record();
  }
  if (features_.contains(Feature::kTracingData))
    add_feature_records(Feature::kTracingData, features_[Feature::kTracingData].bytes());
  flush();
}

void Writer::add_feature_records(Feature feature, Bytes content) {
  if (feature == Feature::kBuildId) {
    to_write_.append(content);
  } else if (feature == Feature::kTracingData) {  // it follows its record, and may have any size
    const size_t padding = -content.size() % 8;
    to_write_.begin_record(RecordType::kTracingData).put<u32>(content.size() + padding).zeros(4);
    to_write_.end_record();
    to_write_.append(content).zeros(padding);
  } else if (content.size() <= kLargestPayload - 8) {  // the form has no room for larger ones
    to_write_.begin_record(RecordType::kFeature).put<u64>(static_cast<u64>(feature));
    to_write_.append(content).zeros(-content.size() % 8).end_record();
  }
}

void Writer::add(Bytes records) {
  (zstd_ ? to_compress_ : to_write_).append(records);
  flush_if_large();
}

void Writer::add_uncompressed(Bytes records) {
  compress_pending();
  to_write_.append(records);
  flush_if_large();
}

void Writer::add_auxtrace_info(u32 type, std::span<const u64> settings) {
  compress_pending();
  to_write_.begin_record(RecordType::kAuxtraceInfo).put<u32>(type).put<u32>(0);
  to_write_.words(settings).end_record();
}

u64 Writer::add_auxtrace(const AuxtraceSource& source, Bytes data) {
  compress_pending();
  const size_t padding = -data.size() % 8;
  auxtrace_offsets_.push_back(bytes_written() + to_write_.size());
  to_write_.begin_record(RecordType::kAuxtrace).put<u64>(data.size() + padding);
  to_write_.put<u64>(source.offset).put<u64>(source.reference).put<u32>(source.index);
  to_write_.put<u32>(source.tid).put<u32>(source.cpu).put<u32>(0).end_record();
  to_write_.append(data).zeros(padding);
  flush_if_large();
  return data.size() + padding;
}

void Writer::finish_round() {
  compress_pending();
  to_write_.begin_record(RecordType::kFinishedRound).end_record();
}

void Writer::set_feature(Feature feature, ByteWriter content) {
  if (options_.pipe) {
    compress_pending();
    add_feature_records(feature, content.bytes());
  }
  features_[feature] = std::move(content);
}

// All compressed records are pieces of one zstd frame.
void Writer::compress_pending() {
  for (Bytes rest = to_compress_.bytes(); !rest.empty();) {
    ZSTD_inBuffer in{rest.data(), std::min(rest.size(), kCompressionChunk), 0};
    for (size_t unflushed = 1; unflushed;) {
      std::array<u8, kLargestPayload> piece;
      ZSTD_outBuffer out{piece.data(), piece.size(), 0};
      unflushed = ZSTD_compressStream2(zstd_.get(), &out, &in, ZSTD_e_flush);
      if (ZSTD_isError(unflushed)) fail("compressing: {}", ZSTD_getErrorName(unflushed));
      to_write_.begin_record(RecordType::kCompressed).append({piece.data(), out.pos}).end_record();
      size_after_compression_ += out.pos;
    }
    size_before_compression_ += in.size;
    rest = rest.subspan(in.size);
  }
  to_compress_.clear();
}

void Writer::flush_if_large() {
  if (to_compress_.size() + to_write_.size() >= kFlushSize) flush();
}

void Writer::flush() {
  compress_pending();
  const ByteWriter data = std::exchange(to_write_, {});
  if (failed_) return;
  if (options_.pipe) {
    failed_ = !write_all(fd_.get(), data.bytes());
    if (failed_) fail_errno(options_.name);
    data_size_ += data.size();
    return;
  }
  // New data overwrites the features, so the header disowns them meanwhile.
  const u64 old_size = data_size_;
  if (write_header(false) && write_at(bytes_written(), data.bytes())) {
    data_size_ += data.size();
    if (write_features() && write_header(true)) return;
  }
  const int cause = errno;
  failed_ = true;
  data_size_ = old_size;
  std::erase_if(auxtrace_offsets_, [&](u64 offset) { return offset >= bytes_written(); });
  write_header(write_features());
  errno = cause;
  fail_errno(options_.name);
}

bool Writer::write_at(u64 offset, Bytes bytes) {
  return lseek(fd_.get(), static_cast<off_t>(offset), SEEK_SET) >= 0 && write_all(fd_.get(), bytes);
}

bool Writer::write_header(bool with_features) {
  std::array<u64, 4> present{};
  if (with_features) {
    for (const auto& [feature, content] : features_)
      present[static_cast<u32>(feature) / 64] |= u64{1} << static_cast<u32>(feature) % 64;
  }
  ByteWriter out;
  out.put<u64>(kMagic).put<u64>(kFileHeaderSize).put<u64>(attr_entry_size_);
  out.put<u64>(attrs_start_).put<u64>(data_start_ - attrs_start_);
  out.put<u64>(data_start_).put<u64>(data_size_).zeros(kSectionEntrySize).words(present);
  return write_at(0, out.bytes());
}

bool Writer::write_features() {
  if (size_after_compression_) {
    features_[Feature::kCompressed] = describe_compression(
        options_.compression_level, size_before_compression_ / size_after_compression_);
  }
  if (!auxtrace_offsets_.empty()) {
    ByteWriter& index = features_[Feature::kAuxtrace];
    index.clear();
    index.put<u64>(auxtrace_offsets_.size());
    for (const u64 offset : auxtrace_offsets_) index.put<u64>(offset).put<u64>(kAuxtraceRecordSize);
  } else {
    features_.erase(Feature::kAuxtrace);
  }
  ByteWriter out;
  u64 end = bytes_written() + features_.size() * kSectionEntrySize;
  for (const auto& [feature, content] : features_) {
    out.put<u64>(end).put<u64>(content.size());
    end += content.size();
  }
  for (const auto& [feature, content] : features_) out.append(content.bytes());
  if (!write_at(bytes_written(), out.bytes())) return false;
  // Devices such as /dev/null cannot be cut, and need not be.
  return ftruncate(fd_.get(), static_cast<off_t>(end)) == 0 || errno == EINVAL;
}

}  // namespace bt::perfdata
