#pragma once

#include <array>
#include <functional>
#include <vector>

#include "record/translate/step.h"

namespace bt::record::translate {

// Turns one thread's steps into the packets that Intel PT would give for user mode (Intel SDM,
// volume 3, "Intel Processor Trace"). Times go into TSC packets as they are.
class PtEncoder {
 public:
  // Each piece starts with a synchronization point.
  using Sink = std::function<void(Bytes piece)>;

  explicit PtEncoder(Sink sink) : sink_(std::move(sink)) {}

  void add(const Step& step) {
    reserve(kLongestStep);
    if (step.not_taken) add_not_taken(step.not_taken);
    switch (step.kind) {
      case StepKind::kConditional:
        add_bit(true);
        break;
      case StepKind::kCall:
        // Decoders take a call of the next instruction for a way to read its address.
        if (step.to != step.from + step.length) push_return(step);
        [[fallthrough]];
      case StepKind::kJump:
        add_silent(step);
        break;
      case StepKind::kIndirectCall:
        push_return(step);
        [[fallthrough]];
      case StepKind::kIndirectJump:
        add_address(kTip, step.to);
        break;
      case StepKind::kReturn:
        add_return(step.to);
        break;
      case StepKind::kFallThrough:
        return;
      default:
        add_event(step);
    }
    run_start_ = step.to;
  }

  // Hands over what is left. The last step must have stopped the thread.
  void finish();

 private:
  static constexpr u8 kTip = 0x0d;
  static constexpr size_t kLongestStep = 128;
  static constexpr size_t kReturnStackSize = 64;

  // A direct jump or call, which has no packet, and the straight code that led to it.
  struct SilentBranch {
    u64 run_start;
    u64 from;
    u64 to;
  };

  void reserve(size_t bytes) {
    if (static_cast<size_t>(end_ - next_) < bytes) [[unlikely]]
      grow(bytes);
  }
  void add_bit(bool taken) {
    silent_count_ = 0;
    bits_ = bits_ << 1 | taken;
    if (bits_ >= 1 << 6) flush_bits();
  }
  void add_not_taken(unsigned count) {
    while (count--) add_bit(false);
  }
  void flush_bits() {
    if (bits_ == 1) return;
    *next_++ = bits_ << 1;
    bits_ = 1;
  }
  void push_return(const Step& call) {
    returns_[++return_top_ % kReturnStackSize] = call.from + call.length;
    return_count_ += return_count_ < kReturnStackSize;
  }
  void add_return(u64 to) {
    if (return_count_ && returns_[return_top_ % kReturnStackSize] == to) {
      --return_top_;
      --return_count_;
      add_bit(true);
    } else {
      return_count_ = 0;  // decoders disagree on whether this pops their stack
      add_address(kTip, to);
    }
  }
  void add_silent(const Step& step) {
    silent_[silent_count_++] = {run_start_, step.from, step.to};
    if (silent_count_ == silent_.size()) [[unlikely]]
      spell_out_silent_branches();
  }

  void grow(size_t bytes);
  void add_address(u8 packet, u64 address);
  void add_event(const Step& step);
  void add_bytes(std::initializer_list<u8> bytes);
  void add_time(u64 time);
  void begin_sync_point(u64 time);
  void make_unambiguous(u64 address);
  void spell_out_silent_branches();
  size_t size() const { return next_ - buffer_.data(); }

  Sink sink_;
  std::vector<u8> buffer_;
  u8* next_ = nullptr;
  u8* end_ = nullptr;
  size_t last_sync_point_ = 0;
  unsigned bits_ = 1;  // outcomes not yet written, below a marker bit
  u64 last_address_ = 0;
  u64 run_start_ = 0;
  size_t return_top_ = 0;
  size_t return_count_ = 0;
  size_t silent_count_ = 0;
  std::array<u64, kReturnStackSize> returns_{};
  std::array<SilentBranch, 128> silent_{};  // since the last packet
};

}  // namespace bt::record::translate
