#include "record/x86/exact_trace/pt_encoder.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "record/x86/exact_trace/layout.h"

namespace bt::record::exact_trace {
namespace {

constexpr u8 kTip = 0x0d;
constexpr u8 kFup = 0x1d;
constexpr u8 kTipEnable = 0x11;
constexpr u8 kTipDisable = 0x01;
constexpr u8 kTsc = 0x19;
constexpr std::initializer_list<u8> kMode64 = {0x99, 0x01};
constexpr std::initializer_list<u8> kPsbEnd = {0x02, 0x23};
constexpr size_t kLongestAddressPacket = 9;
constexpr size_t kSyncDistance = 32 << 10;

constexpr size_t kLongestStep = 128;
// With one more step's, the outcomes still fit the eight packets that write_outcomes() can make.
constexpr unsigned kMostWaitingOutcomes = 32;

// These two write 8 bytes too many, and hold no loop: its end would be mispredicted all the time.

// Short TNT packets: six outcomes each, oldest first, below a marker bit. `outcomes` has one too.
[[gnu::always_inline]] inline u8* write_outcomes(u8* out, u64 outcomes) {
  if (outcomes < 0x80) {
    *out = outcomes << 1;
    return out + (outcomes > 1);
  }
  const unsigned count = std::bit_width(outcomes) - 1;
  const unsigned packets = (count + 5) / 6;
  u64 spread = (outcomes & 0xffffff) | (outcomes >> 24) << 32;
  spread = (spread & 0xfff00000fff) | (spread & 0xfff00000fff000) << 4;
  spread = (spread & 0x3f003f003f003f) | (spread & 0xfc00fc00fc00fc0) << 2;
  spread |= 0x4040404040404040 & ((u64{1} << count / 6 * 8) - 1);
  const u64 bytes = __builtin_bswap64(spread << 1) >> (-packets * 8 & 63);
  std::memcpy(out, &bytes, sizeof bytes);
  return out + packets;
}

// Leaves out the high bytes that equal those of the last address.
u8* write_address(u8* out, u8 packet, u64 address, u64 last) {
  const u64 changed = address ^ last;
  const unsigned pairs = 1 + (changed > 0xffff) + (changed > 0xffffffff) + (changed >> 48 != 0);
  *out = packet | (0x64210 >> 4 * pairs & 7) << 5;
  std::memcpy(out + 1, &address, sizeof address);
  return out + 1 + 2 * pairs;
}

}  // namespace

void PtEncoder::reserve(size_t bytes) {
  if (static_cast<size_t>(end_ - next_) >= bytes) return;
  const size_t used = size();
  buffer_.resize(2 * (used + bytes));
  next_ = buffer_.data() + used;
  end_ = buffer_.data() + buffer_.size();
}

void PtEncoder::add_bytes(std::initializer_list<u8> bytes) {
  next_ = std::ranges::copy(bytes, next_).out;
}

void PtEncoder::flush_outcomes() { next_ = write_outcomes(next_, std::exchange(outcomes_, 1)); }

void PtEncoder::add_outcomes(u64 outcomes, unsigned count) {
  if (!count) return;
  silent_count_ = 0;
  outcomes_ = outcomes_ << count | outcomes;
  if (outcomes_ >> kMostWaitingOutcomes) flush_outcomes();
}

void PtEncoder::add_address(u8 packet, u64 address) {
  flush_outcomes();
  silent_count_ = 0;
  next_ = write_address(next_, packet, address, std::exchange(last_address_, address));
}

void PtEncoder::add(const Step& step) {
  reserve(kLongestStep);
  add_outcomes(0, step.not_taken);
  if (step.kind == StepKind::kFallThrough) return;
  is_taken_branch(step.kind) ? add_branch(step) : add_event(step);
  run_start_ = step.to;
}

void PtEncoder::add_branch(const Step& step) {
  const PackedStep packed(step);
  if (packed.pushes) {
    returns_[++return_top_ % kReturnStackSize] = packed.return_address;
    return_floor_ = std::max<i64>(return_floor_, return_top_ - (kReturnStackSize - 1));
  }
  const bool expected_return = packed.returns && return_top_ > return_floor_ &&
                               returns_[return_top_ % kReturnStackSize] == step.to;
  if (packed.taken || expected_return) {
    return_top_ -= expected_return;
    add_outcomes(1, 1);
  } else if (packed.indirect) {
    if (packed.returns) forget_returns();  // decoders disagree on whether it pops their stack
    add_address(kTip, step.to);
  } else {
    silent_[silent_count_++] = {run_start_, step.from, step.to};
    if (silent_count_ == silent_.size()) spell_out_silent_branches();
  }
}

// The same as add_branch(), with its state in registers. The host predicts the kinds of step about
// as well as it did the program's branches, and that beats code without decisions by half.
u64 PtEncoder::add_all(std::span<const PackedStep> steps, std::span<const u32> exits,
                       const u64* targets, u64 position) {
  constexpr size_t kBatch = 512;
  std::array<u64, kReturnStackSize> returns = returns_;
  u64 outcomes = outcomes_;
  u64 last = last_address_;
  i64 top = return_top_;
  i64 floor = return_floor_;
  u64 branches = 0;
  for (size_t i = 0; i < exits.size();) {
    reserve(kBatch * (8 + kLongestAddressPacket) + kLongestStep);
    u8* out = next_;
    for (const size_t end = std::min(i + kBatch, exits.size()); i < end; ++i) {
      const u32 exit = exits[i];
      if (exit >= steps.size()) [[unlikely]]
        fail(kDamagedLog);
      const PackedStep& step = steps[exit];
      outcomes = outcomes << step.outcomes | step.taken;
      branches += step.branches;
      if (step.pushes | step.indirect) {
        const u64 target = targets[i];
        const bool is_expected =
            step.returns && top > floor && returns[top % kReturnStackSize] == target;
        if (is_expected) {
          --top;
          outcomes = outcomes << 1 | 1;
        } else if (step.returns) {
          floor = top;
        } else {
          returns[(top + 1) % kReturnStackSize] = step.return_address;
          top += step.pushes;
          floor = std::max<i64>(floor, top - (kReturnStackSize - 1));
        }
        if (step.indirect && !is_expected) {
          out = write_outcomes(out, std::exchange(outcomes, 1));
          out = write_address(out, kTip, target, std::exchange(last, target));
        }
      }
      if (outcomes >> kMostWaitingOutcomes) [[unlikely]]
        out = write_outcomes(out, std::exchange(outcomes, 1));
    }
    next_ = out;
  }
  last_address_ = last;
  returns_ = returns;
  outcomes_ = outcomes;
  return_top_ = top;
  return_floor_ = floor;
  silent_count_ = 0;
  run_start_ = position;
  return branches;
}

void PtEncoder::add_time(u64 time) {
  *next_ = kTsc;
  std::memcpy(next_ + 1, &time, 7);
  next_ += 8;
}

void PtEncoder::begin_sync_point(u64 time) {
  flush_outcomes();
  if (size() >= piece_size_) finish();
  last_sync_point_ = size();
  for (int i = 0; i < 8; ++i) add_bytes({0x02, 0x82});
  last_address_ = 0;
  forget_returns();
  add_time(time);
  add_bytes(kMode64);
}

// A decoder binds an address to the first time that it gets there. In a loop or a recursion of
// only direct branches, that may be too early.
bool PtEncoder::is_ambiguous(u64 address) const {
  const auto passed = [&](const SilentBranch& branch) {
    return address >= branch.run_start && address <= branch.from;
  };
  return std::any_of(silent_.begin(), silent_.begin() + silent_count_, passed);
}

void PtEncoder::make_unambiguous(u64 address) {
  if (is_ambiguous(address)) spell_out_silent_branches();
}

// Writes them in the form of asynchronous branches, the only one that can count them.
void PtEncoder::spell_out_silent_branches() {
  const std::span<const SilentBranch> branches(silent_.data(), silent_count_);
  reserve(branches.size() * 2 * kLongestAddressPacket + kLongestStep);
  for (const SilentBranch& branch : branches) {
    add_address(kFup, branch.from);
    add_address(kTip, branch.to);
  }
  forget_returns();
}

void PtEncoder::add_event(const Step& step) {
  switch (step.kind) {
    case StepKind::kStart:
      if (size() == 0 || size() - last_sync_point_ >= kSyncDistance) {
        begin_sync_point(step.time);
        add_bytes(kPsbEnd);
      } else {
        add_time(step.time);
      }
      forget_returns();
      add_address(kTipEnable, step.to);
      break;
    case StepKind::kSync:
      make_unambiguous(step.to);
      begin_sync_point(step.time);
      add_address(kFup, step.to);
      add_bytes(kPsbEnd);
      break;
    case StepKind::kInterrupt:
      make_unambiguous(step.from);
      add_address(kFup, step.from);
      add_bytes({kTipDisable});
      break;
    case StepKind::kEnterKernel:
      flush_outcomes();
      add_time(step.time);
      add_bytes({kTipDisable});
      break;
    default:
      add_address(kTipDisable, step.to);
  }
}

void PtEncoder::finish() {
  if (size()) sink_({buffer_.data(), size()});
  next_ = buffer_.data();
}

}  // namespace bt::record::exact_trace
