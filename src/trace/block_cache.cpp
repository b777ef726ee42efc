#include "trace/block_cache.h"

#include <array>

namespace bt::trace {
namespace {

constexpr size_t kLongestBlock = 256;

}  // namespace

void BlockCache::look_at(const Context& context, machine::Mode mode) {
  context_ = context;
  mode_ = mode;
  const std::tuple key(context.pid, source_.version(context), mode);
  view_ = views_.try_emplace(key, views_.size() + 1).first->second;
}

Block& BlockCache::at(u64 address) {
  Block*& block = by_address_[address];
  if (!block) block = &blocks_.emplace_back(Block{address});
  if (block->view == view_) return *block;
  std::array<u8, kLongestBlock> buffer;
  const Bytes code(buffer.data(), source_.read(context_, address, buffer));
  if (!block->instructions || block->mode != mode_ || !as_text(code).starts_with(block->bytes))
    decode(*block, code);
  block->view = view_;
  return *block;
}

void BlockCache::decode(Block& block, Bytes code) const {
  block = {.start = block.start, .last = block.start, .mode = mode_};
  size_t size = 0;
  while (block.transfer == machine::Transfer::kNone) {
    const auto instruction = machine::decode(code.subspan(size), block.start + size, mode_);
    if (!instruction) break;
    block.last = block.start + size;
    block.last_length = instruction->length;
    block.transfer = instruction->transfer;
    block.target = instruction->target;
    ++block.instructions;
    size += instruction->length;
  }
  block.bytes = as_text(code.first(size));
}

std::optional<u32> BlockCache::instructions_before(const Block& block, u64 address) {
  if (address < block.start || address > block.last) return std::nullopt;
  u32 count = 0;
  size_t offset = 0;
  for (; block.start + offset < address; ++count)
    offset += machine::decode(as_bytes(block.bytes).subspan(offset), 0, block.mode)->length;
  return block.start + offset == address ? std::optional(count) : std::nullopt;
}

void BlockCache::for_each_instruction(u64 start, u64 end, const std::function<void(u64)>& visit) {
  for (u64 address = start; address < end;) {
    const Block& block = at(address);
    if (!block.instructions) return;
    while (address < std::min(end, block.end())) {
      visit(address);
      const Bytes code = as_bytes(block.bytes).subspan(address - block.start);
      address += machine::decode(code, 0, block.mode)->length;
    }
  }
}

u64 BlockCache::skip(u64 address, u64 count) {
  const Block* block = &at(address);
  for (; block->instructions && count >= block->instructions; block = &at(block->end()))
    count -= block->instructions;
  size_t offset = 0;
  for (; block->instructions && count; --count)
    offset += machine::decode(as_bytes(block->bytes).subspan(offset), 0, block->mode)->length;
  return block->start + offset;
}

}  // namespace bt::trace
