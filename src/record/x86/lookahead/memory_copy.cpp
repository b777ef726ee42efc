#include "record/x86/lookahead/memory_copy.h"

#include <algorithm>
#include <cstring>

namespace bt::record {
namespace {

constexpr size_t kArenaSize = 4 << 20;
constexpr size_t kMostPages = 896;  // the rest of the arena holds the table

}  // namespace

void MemoryCopy::reset(ProcessMemory& source, pid_t thread) {
  source_ = &source;
  thread_ = thread;
  forbid(0, 0);
  regions_.clear();
  pieces_.clear();
  recent_ = {};
  arena_.release();
  fixed_pages_.make_room();
}

void MemoryCopy::forbid(u64 start, u64 size) {
  forbidden_start_ = start;
  forbidden_end_ = start + size;
}

const MemoryRegion* MemoryCopy::region_at(u64 address) {
  for (const MemoryRegion& region : regions_)
    if (region.contains(address)) return &region;
  const auto region = source_->region_at(thread_, address);
  return region ? &regions_.emplace_back(*region) : nullptr;
}

MemoryCopy::Piece MemoryCopy::piece_at(u64 address, size_t size) {
  const u64 start = address / kPieceSize * kPieceSize;
  Piece& recent = recent_[start / kPieceSize % recent_.size()];
  if (const auto known = pieces_.find(start); known != pieces_.end()) return recent = known->second;
  const size_t wanted = address - start + std::min(size, kPageSize - address % kPageSize);
  const size_t count = (wanted + kPieceSize - 1) / kPieceSize;
  recent = pieces_[start] = fetch(start, count * kPieceSize);
  // A piece that is here already may have been written.
  for (size_t at = kPieceSize; recent.bytes && at < wanted; at += kPieceSize)
    pieces_.try_emplace(start + at, Piece{start + at, recent.protection, recent.bytes + at});
  return recent;
}

MemoryCopy::Piece MemoryCopy::fetch(u64 start, size_t size) {
  const MemoryRegion* region = region_at(start);
  if (!region || !region->protection) return {start};
  u8* bytes = is_fixed_code(start, size) ? fixed_pages_.at(*source_, start) : nullptr;
  if (!bytes) {
    bytes = arena_.allocate<u8>(size);
    if (!source_->read(thread_, *region, start, {bytes, size})) return {start};
  }
  return {start, region->protection, bytes};
}

template <class Visit>
bool MemoryCopy::for_each_part(u64 address, size_t size, u32 needed, const Visit& visit) {
  if (is_forbidden(address, size)) return false;
  for (size_t done = 0; done < size;) {
    const Piece piece = piece_at(address + done, size - done);
    if (!(piece.protection & needed)) return false;
    wrote_to_code_ |= needed == PROT_WRITE && piece.protection & PROT_EXEC;
    const size_t offset = (address + done) % kPieceSize;
    const size_t count = std::min(size - done, kPieceSize - offset);
    visit(std::span(piece.bytes + offset, count), done);
    done += count;
  }
  return true;
}

bool MemoryCopy::read(u64 address, std::span<u8> out) {
  return for_each_part(address, out.size(), PROT_READ, [&](std::span<u8> part, size_t offset) {
    std::memcpy(out.data() + offset, part.data(), part.size());
  });
}

bool MemoryCopy::can_write(u64 address, size_t size) {
  return for_each_part(address, size, PROT_WRITE, [](auto, size_t) {});
}

bool MemoryCopy::write(u64 address, Bytes bytes) {
  // A store that faults changes nothing.
  const bool spans_pieces = address % kPieceSize + bytes.size() > kPieceSize;
  if (spans_pieces && !can_write(address, bytes.size())) return false;
  return for_each_part(address, bytes.size(), PROT_WRITE, [&](std::span<u8> part, size_t offset) {
    std::memcpy(part.data(), bytes.data() + offset, part.size());
  });
}

Bytes MemoryCopy::code_at(u64 address) {
  const Piece piece = piece_at(address);
  if (!(piece.protection & PROT_EXEC)) return {};
  const Bytes rest = Bytes(piece.bytes, kPieceSize).subspan(address % kPieceSize);
  if (rest.size() >= joined_code_.size()) return rest.first(joined_code_.size());
  const Piece next = piece_at(address + rest.size());
  if (!(next.protection & PROT_EXEC)) return rest;
  std::copy_n(next.bytes, joined_code_.size() - rest.size(),
              std::ranges::copy(rest, joined_code_.begin()).out);
  return joined_code_;
}

bool MemoryCopy::is_code(u64 address) {
  const MemoryRegion* region = region_at(address);
  return region && region->protection & PROT_EXEC;
}

FixedPages::FixedPages() : arena_(kArenaSize, kArenaSize), known_(arena_.resource()) {
  start_anew();
}

u8* FixedPages::at(const ProcessMemory& memory, u64 address) {
  const u64 offset = address % kPageSize;
  const std::pair key(memory.code_version(), address - offset);
  if (const auto known = known_.find(key); known != known_.end()) return known->second + offset;
  if (known_.size() == kMostPages) return nullptr;
  u8* page = pages_ + known_.size() * kPageSize;
  if (!memory.read_private(key.second, {page, kPageSize})) return nullptr;
  known_.emplace(key, page);
  return page + offset;
}

void FixedPages::make_room() {
  if (known_.size() == kMostPages) start_anew();
}

void FixedPages::start_anew() {
  known_ = decltype(known_)(arena_.resource());
  arena_.release();
  pages_ = arena_.allocate<u8>(kMostPages * kPageSize);
  known_.reserve(kMostPages);
}

}  // namespace bt::record
