#include "replay/trace/pt/pt_plain.h"

#include <bit>

namespace bt::trace {
namespace {

constexpr unsigned kMostPlainSilentBlocks = 1000;
constexpr u32 kReturnStackSize = 64;  // the processor's
// Past these, all is forgotten, so that memory does not follow the length of the trace.
constexpr size_t kMostHops = 120'000;
constexpr size_t kMostKnownBranches = 4 * kMostHops;
// A position's number is its index times this, and so is a hash already. Each look-up waits for the
// number that the last one gave.
constexpr u32 kSpread = 0x9e3779b1;
constexpr u32 kUnspread = 0x0e8b2f51;
static_assert(kSpread * kUnspread == 1);

}  // namespace

std::optional<Position> PlainDecoder::follow(PlainPackets& packets, u64 start, BlockCache& blocks,
                                             Path& path) {
  if (hop_count_ > kMostHops || positions_.values.size() > kMostHops ||
      branches_.size() > kMostKnownBranches)
    *this = {};
  const u32 first = number_of({blocks.view(), start, start});
  const auto last = path.folds() ? hop_along<true>(packets, first, blocks, path)
                                 : hop_along<false>(packets, first, blocks, path);
  add_repeats(path);
  return last ? std::optional(numbered(*last)) : std::nullopt;
}

template <bool kFolds>
std::optional<u32> PlainDecoder::hop_along(PlainPackets& packets, u32 position, BlockCache& blocks,
                                           Path& path) {
  std::array<u64, kReturnStackSize> returns;
  u32 top = 0;
  u32 depth = 0;
  PlainPackets rest = packets;  // a copy can stay in registers
  std::span<u8> table = table_.writable();
  for (u64 answer = 0;;) {
    if (!answer) answer = rest.take_outcomes();
    if (!answer) answer = rest.take_address(PlainPackets::kTarget);
    if (!answer) break;
    Hop* hop = &slot_of(table, position, answer);
    if (!hop->answer) [[unlikely]] {
      hop = learn(position, answer, blocks, path);
      if (!hop) return std::nullopt;
      table = table_.writable();
    }
    if constexpr (!kFolds)
      path.add(branches_, hop->first_branch, hop->branches);
    else if (hop->times++ == 0) [[unlikely]]
      counted_.push_back(hop);
    position = hop->to;
    answer = 0;
    if (!hop->calls && !hop->ends_before_return && !hop->leaves_call) continue;

    for (u32 i = 0; i < hop->calls; ++i) {
      returns[++top % kReturnStackSize] = calls_[hop->first_call + i];
      depth += depth < kReturnStackSize;
    }
    if (hop->ends_before_return) {
      if (depth-- == 0) return std::nullopt;
      answer = returns[top-- % kReturnStackSize];
      if (!answer) return std::nullopt;
    } else {
      const bool drops = hop->leaves_call && depth;
      depth -= drops;
      top -= drops;
    }
  }
  packets = rest;
  return position;
}

[[gnu::always_inline]] inline PlainDecoder::Hop& PlainDecoder::slot_of(std::span<u8> table,
                                                                       u32 from, u64 answer) {
  const size_t mask = table.size() - sizeof(Hop);
  for (size_t at = (from >> 4) + (answer * 0xbf58476d1ce4e5b9 >> 32);; at += sizeof(Hop)) {
    Hop& hop = *reinterpret_cast<Hop*>(table.data() + (at & mask));
    if ((hop.answer == answer && hop.from == from) || !hop.answer) [[likely]]
      return hop;
  }
}

PlainDecoder::Hop* PlainDecoder::learn(u32 from, u64 answer, BlockCache& blocks, Path& path) {
  Hop hop{.answer = answer, .from = from};
  if (!walk(hop, blocks)) return nullptr;
  // The host mispredicts each collision, so a small table is kept emptier than a large one can be.
  const size_t slots = table_.bytes().size() / sizeof(Hop);
  if (++hop_count_ * (slots < 2 * kMostHops ? 8 : 2) > slots) {
    add_repeats(path);
    grow();
  }
  return &(slot_of(table_.writable(), from, answer) = hop);
}

void PlainDecoder::grow() {
  const MappedMemory old =
      std::exchange(table_, MappedMemory::anonymous(2 * table_.bytes().size()));
  for (size_t at = 0; at < old.bytes().size(); at += sizeof(Hop))
    if (const Hop& hop = *reinterpret_cast<const Hop*>(&old.bytes()[at]); hop.answer)
      slot_of(table_.writable(), hop.from, hop.answer) = hop;
}

bool PlainDecoder::walk(Hop& hop, BlockCache& blocks) {
  using isa::Transfer;
  Position at = numbered(hop.from);
  hop.first_branch = branches_.size();
  hop.first_call = calls_.size();
  u64 target = 0;
  if (at.outcomes > 1)
    calls_.push_back(hop.answer);
  else if (hop.answer <= UINT8_MAX)
    at.outcomes = hop.answer;
  else
    target = hop.answer;

  Block* block = &blocks.at(at.address);
  const auto take_outcome = [&] {
    const unsigned oldest = std::bit_floor(at.outcomes) / 2;
    return std::exchange(at.outcomes, oldest | at.outcomes % oldest) & oldest;
  };
  const auto take = [&](u64 to, Block*& guess) {
    branches_.add({block->last, to, std::exchange(at.instructions, 0), std::exchange(at.passed, 0),
                   block->last_length, block->transfer});
    at.start = to;
    block = &blocks.at(to, guess);
  };
  const auto fall_through = [&] { block = &blocks.at(block->end(), block->following); };

  for (unsigned silent = 0; at.outcomes > 1 || target;) {
    const Transfer transfer = block->transfer;
    const bool has_call = calls_.size() > hop.first_call;
    hop.ends_before_return = transfer == Transfer::kReturn && !target && !has_call;
    if (hop.ends_before_return) break;
    at.instructions += block->instructions;
    if (transfer == Transfer::kJump || transfer == Transfer::kCall || transfer == Transfer::kNone) {
      if (!block->instructions || ++silent == kMostPlainSilentBlocks) return false;
      if (transfer == Transfer::kCall && block->target != block->end())
        calls_.push_back(block->end());
      transfer == Transfer::kNone ? fall_through() : take(block->target, block->taken);
      continue;
    }
    silent = 0;
    if (target) {
      if (transfer == Transfer::kConditional || transfer > Transfer::kReturn) return false;
      if (transfer == Transfer::kIndirectCall) calls_.push_back(block->end());
      if (transfer == Transfer::kReturn && has_call) calls_.pop_back();
      hop.leaves_call = transfer == Transfer::kReturn && !has_call;
      take(target, blocks.guess_for(target));
      break;
    }
    const bool is_taken = take_outcome();
    if (transfer == Transfer::kReturn && is_taken) {
      take(calls_.back(), blocks.guess_for(calls_.back()));
      calls_.pop_back();
    } else if (transfer != Transfer::kConditional) {
      return false;
    } else if (is_taken) {
      take(block->target, block->taken);
    } else {
      at.passed = at_most_255(at.passed + 1);
      fall_through();
    }
  }
  if (calls_.size() - hop.first_call > kReturnStackSize) return false;
  at.address = block->start;
  hop.to = number_of(at);
  hop.branches = branches_.size() - hop.first_branch;
  hop.calls = calls_.size() - hop.first_call;
  return true;
}

u32 PlainDecoder::number_of(const Position& position) { return positions_(position) * kSpread; }

const Position& PlainDecoder::numbered(u32 number) const {
  const u32 index = number * kUnspread;
  return positions_.values[index];
}

void PlainDecoder::add_repeats(Path& path) {
  for (Hop* hop : counted_) {
    u64 start = numbered(hop->from).start;
    for (const Branch& branch : branches_.all().subspan(hop->first_branch, hop->branches))
      path.add_repeat({branch, std::exchange(start, branch.to), hop->times});
    hop->times = 0;
  }
  counted_.clear();
}

}  // namespace bt::trace
