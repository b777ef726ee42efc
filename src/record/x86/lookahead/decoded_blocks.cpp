#include "record/x86/lookahead/decoded_blocks.h"

#include <memory>

#include "record/x86/lookahead/common_instructions.h"

namespace bt::record {
namespace {

constexpr size_t kMostStoredBytes = 64 << 20;
constexpr size_t kWarmBytes = 4 << 20;
constexpr size_t kUsualBlockCount = 30000;
constexpr size_t kUsualRareCount = 4000;
constexpr size_t kLongestBlock = 32;

bool is_unchanged(const Block& block, Bytes code) {
  size_t size = 0;
  for (const Operation& op : block.operations) size += op.length;
  return as_text(code).starts_with(as_text({block.code, size}));
}

}  // namespace

DecodedBlocks::DecodedBlocks(NativeRunner& runner)
    : runner_(runner),
      arena_(kMostStoredBytes, kWarmBytes),
      blocks_(kUsualBlockCount, arena_.resource()),
      operations_(kUsualRareCount, arena_.resource()) {}

Block* DecodedBlocks::find(u64 address, Block* guess, MemoryCopy& memory) {
  const auto is_current = [&](const Block* block) {
    return block && block->address == address && block->code_version &&
           block->code_version == memory.code_version();
  };
  if (is_current(guess)) return guess;
  Block*& block = blocks_[address];
  if (is_current(block)) return block;

  const Bytes code = memory.code_at(address);
  if (!block || !is_unchanged(*block, code)) block = make_block(address, code);
  if (block)
    block->code_version = memory.is_fixed_code(address, code.size()) ? memory.code_version() : 0;
  return block;
}

template <class T>
T* DecodedBlocks::store(std::span<const T> items) {
  stored_bytes_ += items.size_bytes();
  T* copy = arena_.allocate<T>(items.size());
  std::uninitialized_copy(items.begin(), items.end(), copy);
  return copy;
}

Block* DecodedBlocks::make_block(u64 address, Bytes code) {
  new_operations_.clear();
  size_t size = 0;
  while (new_operations_.size() < kLongestBlock) {
    std::optional<Operation> op = prepare_common_instruction(code.subspan(size), runner_);
    if (!op) op = rare_operation_at(code.subspan(size));
    if (!op) break;
    new_operations_.push_back(*op);
    size += op->length;
    if (op->transfer != isa::Transfer::kNone) break;
  }
  if (new_operations_.empty()) return nullptr;
  const Block empty{address};
  Block* block = store(std::span(&empty, 1));
  block->operations = {store<Operation>(new_operations_), new_operations_.size()};
  block->code = store(code.first(size));
  return block;
}

std::optional<Operation> DecodedBlocks::rare_operation_at(Bytes code) {
  const auto decoded = isa::decode(code, 0);
  if (!decoded) return std::nullopt;
  const Bytes instruction = code.first(decoded->length);
  if (const auto known = operations_.find(as_text(instruction)); known != operations_.end())
    return *known->second;
  const Operation prepared = prepare_operation(instruction, runner_);
  const Operation* stored = store(std::span(&prepared, 1));
  operations_.emplace(as_text({store(instruction), instruction.size()}), stored);
  return *stored;
}

void DecodedBlocks::forget_all_if_large() {
  if (stored_bytes_ <= kMostStoredBytes && !runner_.is_nearly_full()) return;
  blocks_ = decltype(blocks_)(arena_.resource());
  operations_ = decltype(operations_)(arena_.resource());
  arena_.release();
  stored_bytes_ = 0;
  runner_.forget_all();
}

}  // namespace bt::record
