#include "replay/trace/block_cache.h"

#include <array>

namespace bt::trace {
namespace {

constexpr size_t kLongestBlock = 256;

}  // namespace

void BlockCache::look_at(const Context& context) {
  context_ = context;
  const std::tuple key(context.pid, source_.version(context), context.mode);
  view_ = views_.try_emplace(key, views_.size() + 1).first->second;
}

Block& BlockCache::at(u64 address) {
  Block*& block = by_address_[address];
  if (!block) block = &blocks_.emplace_back(Block{address});
  if (block->view == view_) return *block;
  std::array<u8, kLongestBlock> buffer;
  const Bytes code(buffer.data(), source_.read(context_, address, buffer));
  if (!block->instructions || block->mode != context_.mode ||
      !as_text(code).starts_with(block->bytes))
    decode(*block, code);
  block->view = view_;
  return *block;
}

void BlockCache::decode(Block& block, Bytes code) const {
  block = {.start = block.start, .last = block.start, .mode = context_.mode};
  size_t size = 0;
  while (block.transfer == isa::Transfer::kNone) {
    const auto instruction = isa::decode(code.subspan(size), block.start + size, block.mode);
    if (!instruction) break;
    block.last = block.start + size;
    block.last_length = instruction->length;
    block.transfer = instruction->transfer;
    block.target = instruction->target;
    block.lengths += static_cast<char>(instruction->length);
    ++block.instructions;
    size += instruction->length;
  }
  block.bytes = as_text(code.first(size));
}

std::optional<u32> BlockCache::instructions_before(const Block& block, u64 address) {
  if (address < block.start || address > block.last) return std::nullopt;
  u32 count = 0;
  u64 at = block.start;
  while (at < address) at += block.lengths[count++];
  return at == address ? std::optional(count) : std::nullopt;
}

template <class Visit>
u64 BlockCache::walk(u64 address, const Visit& goes_on) {
  for (const Block* block = &at(address); block->instructions; block = &at(address)) {
    for (const char length : block->lengths) {
      if (!goes_on(address)) return address;
      address += length;
    }
  }
  return address;
}

void BlockCache::for_each_instruction(u64 start, u64 end, const std::function<void(u64)>& visit) {
  walk(start, [&](u64 address) {
    if (address < end) visit(address);
    return address < end;
  });
}

void BlockCache::for_each_of(u64 start, u64 count, const std::function<void(u64)>& visit) {
  if (!count) return;
  walk(start, [&](u64 address) {
    visit(address);
    return --count > 0;
  });
}

void BlockCache::for_each_conditional(u64 start, u64 count,
                                      const std::function<void(const Block&)>& visit) {
  for (u64 address = start; count > 0;) {
    const Block& block = at(address);
    if (!block.instructions) return;
    address = block.end();
    if (block.transfer != isa::Transfer::kConditional) continue;
    visit(block);
    --count;
  }
}

u64 BlockCache::skip(u64 address, u64 count) {
  return walk(address, [&](u64) { return count-- > 0; });
}

}  // namespace bt::trace
