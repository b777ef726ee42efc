#include <array>
#include <bit>
#include <cstring>

#include "replay/trace/pt/pt_segments.h"

namespace bt::trace {
namespace {

using isa::Transfer;

constexpr unsigned kMostPlainSilentBlocks = 1000;
constexpr u32 kReturnStackSize = 64;  // the processor's

// Short TNT and TIP packets, and padding.
class PlainPackets {
 public:
  PlainPackets(Bytes packets, u64 last_address)
      : next_(packets.data()), end_(next_ + packets.size()), last_address_(last_address) {}

  // Goes to the next answer. False at the end.
  bool advance() {
    while (outcomes_ == kNoOutcome) {
      if (next_ == end_) return false;
      const u8 header = *next_;
      if (header & 1 || header == kExtended) break;
      ++next_;
      if (header) outcomes_ = (header | 1U) << (32 - std::bit_width(header) + 1);
    }
    return true;
  }
  bool has_outcome() const { return outcomes_ != kNoOutcome; }
  bool take_outcome() { return std::exchange(outcomes_, outcomes_ << 1) >> 31; }

  // 0 unless a target is next.
  u64 take_target() {
    constexpr u8 kTip = 0x0d;
    constexpr std::array<u8, 8> kSizes = {0, 2, 4, 6, 6, 0, 8, 0};
    constexpr unsigned kSignExtended = 3;
    const unsigned form = *next_ >> 5;
    const ptrdiff_t size = kSizes[form];
    if (has_outcome() || (*next_ & 0x1f) != kTip || !size || end_ - next_ <= size) return 0;
    u64 bytes = 0;
    if (end_ - next_ > 8) [[likely]]
      std::memcpy(&bytes, next_ + 1, 8);
    else
      for (ptrdiff_t i = size; i > 0; --i) bytes = bytes << 8 | next_[i];
    next_ += 1 + size;
    const u64 given = ~u64{0} >> (64 - 8 * size);
    last_address_ = (bytes & given) | (last_address_ & ~given);
    if (form == kSignExtended) last_address_ = static_cast<i64>(last_address_ << 16) >> 16;
    return last_address_;
  }

 private:
  static constexpr u8 kExtended = 0x02;
  static constexpr u32 kNoOutcome = u32{1} << 31;

  const u8* next_;
  const u8* const end_;
  u64 last_address_;
  u32 outcomes_ = kNoOutcome;  // the oldest at the top, and a marker bit after the last
};

std::optional<Position> follow(PlainPackets packets, u64 start, BlockCache& blocks, Path& path) {
  std::array<Block*, kReturnStackSize> calls;
  u32 top = 0;
  u32 depth = 0;
  const auto push = [&](Block* call) {
    calls[++top % kReturnStackSize] = call;
    depth += depth < kReturnStackSize;
  };
  Block* block = &blocks.at(start);
  u32 instructions = 0;
  u32 passed = 0;
  const auto take = [&](u64 to, Block*& guess) {
    path.add({block->last, to, std::exchange(instructions, 0),
              at_most_255(std::exchange(passed, 0)), block->last_length, block->transfer});
    block = &blocks.at(to, guess);
  };
  const auto fall_through = [&] { block = &blocks.at(block->end(), block->following); };

  for (unsigned silent = 0; packets.advance();) {
    instructions += block->instructions;
    const Transfer transfer = block->transfer;
    if (transfer == Transfer::kConditional) {
      if (!packets.has_outcome()) return std::nullopt;
      packets.take_outcome() ? take(block->target, block->taken) : (++passed, fall_through());
    } else if (transfer == Transfer::kReturn && packets.has_outcome()) {
      if (!packets.take_outcome() || depth-- == 0) return std::nullopt;
      Block* call = calls[top-- % kReturnStackSize];
      take(call->end(), call->following);
    } else if (transfer == Transfer::kJump || transfer == Transfer::kCall ||
               transfer == Transfer::kNone) {
      if (!block->instructions || ++silent == kMostPlainSilentBlocks) return std::nullopt;
      if (transfer == Transfer::kCall && block->target != block->end()) push(block);
      transfer == Transfer::kNone ? fall_through() : take(block->target, block->taken);
      continue;
    } else {
      const u64 to = packets.take_target();
      if (!to || transfer > Transfer::kReturn) return std::nullopt;
      if (transfer == Transfer::kIndirectCall) push(block);
      if (transfer == Transfer::kReturn && depth) --depth, --top;
      take(to, blocks.guess_for(to));
    }
    silent = 0;
  }
  return Position{block->start, instructions, passed};
}

}  // namespace

std::optional<Position> follow_plain_packets(Bytes packets, u64 start, BlockCache& blocks,
                                             Path& path) {
  const size_t size = path.size();
  const auto end = follow(PlainPackets(packets, start), start, blocks, path);
  if (!end) path.take_back_to(size);
  return end;
}

}  // namespace bt::trace
