#include "record/x86/lookahead/fixed_pages.h"

namespace bt::record {
namespace {

constexpr size_t kArenaSize = 4 << 20;
constexpr size_t kMostPages = 896;  // the rest of the arena holds the table

}  // namespace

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
