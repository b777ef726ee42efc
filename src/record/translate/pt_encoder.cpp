#include "record/translate/pt_encoder.h"

#include <algorithm>
#include <cstring>

namespace bt::record::translate {
namespace {

constexpr u8 kFup = 0x1d;
constexpr u8 kTipEnable = 0x11;
constexpr u8 kTipDisable = 0x01;
constexpr u8 kTsc = 0x19;
constexpr std::initializer_list<u8> kMode64 = {0x99, 0x01};
constexpr std::initializer_list<u8> kPsbEnd = {0x02, 0x23};
constexpr size_t kLongestAddressPacket = 9;
constexpr size_t kSyncDistance = 32 << 10;
constexpr size_t kPieceSize = 256 << 10;

}  // namespace

void PtEncoder::grow(size_t bytes) {
  const size_t used = size();
  buffer_.resize(2 * (used + bytes));
  next_ = buffer_.data() + used;
  end_ = buffer_.data() + buffer_.size();
}

void PtEncoder::add_bytes(std::initializer_list<u8> bytes) {
  next_ = std::ranges::copy(bytes, next_).out;
}

void PtEncoder::add_address(u8 packet, u64 address) {
  flush_bits();
  silent_count_ = 0;
  const u64 changed = address ^ last_address_;
  const unsigned bytes = changed >> 16 == 0 ? 2 : changed >> 32 == 0 ? 4 : address >> 47 ? 8 : 6;
  const unsigned form = bytes == 8 ? 6 : bytes / 2;
  *next_ = packet | form << 5;
  std::memcpy(next_ + 1, &address, 8);
  next_ += 1 + bytes;
  last_address_ = address;
}

void PtEncoder::add_time(u64 time) {
  *next_ = kTsc;
  std::memcpy(next_ + 1, &time, 7);
  next_ += 8;
}

void PtEncoder::begin_sync_point(u64 time) {
  flush_bits();
  if (size() >= kPieceSize) finish();
  last_sync_point_ = size();
  for (int i = 0; i < 8; ++i) add_bytes({0x02, 0x82});
  last_address_ = 0;
  return_count_ = 0;
  add_time(time);
  add_bytes(kMode64);
}

// A decoder binds an address to the first time that it gets there. In a loop or a recursion of
// only direct branches, that may be too early.
void PtEncoder::make_unambiguous(u64 address) {
  const auto passed = [&](const SilentBranch& branch) {
    return address >= branch.run_start && address <= branch.from;
  };
  if (std::any_of(silent_.begin(), silent_.begin() + silent_count_, passed))
    spell_out_silent_branches();
}

// Writes them in the form of asynchronous branches, the only one that can count them.
void PtEncoder::spell_out_silent_branches() {
  const std::span<const SilentBranch> branches(silent_.data(), silent_count_);
  reserve(branches.size() * 2 * kLongestAddressPacket + kLongestStep);
  for (const SilentBranch& branch : branches) {
    add_address(kFup, branch.from);
    add_address(kTip, branch.to);
  }
  return_count_ = 0;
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
      return_count_ = 0;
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
      [[fallthrough]];
    case StepKind::kEnterKernel:
      flush_bits();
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

}  // namespace bt::record::translate
