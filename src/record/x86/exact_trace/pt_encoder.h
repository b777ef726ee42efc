#pragma once

#include <array>
#include <functional>
#include <vector>

#include "record/x86/exact_trace/step.h"

namespace bt::record::exact_trace {

// Turns one thread's steps into the packets that Intel PT would give for user mode (Intel SDM,
// volume 3, "Intel Processor Trace"). Times go into TSC packets as they are.
class PtEncoder {
 public:
  // Each piece starts with a synchronization point.
  using Sink = std::function<void(Bytes piece)>;

  // A piece ends at the first such point after `piece_size` bytes.
  PtEncoder(Sink sink, size_t piece_size) : sink_(std::move(sink)), piece_size_(piece_size) {}

  void add(const Step& step);
  // The fast way, for steps[exits[i]] with targets[i]. Among the steps that add() gets next, one
  // must have a packet; `position` is where they start. Returns the number of taken branches.
  u64 add_all(std::span<const PackedStep> steps, std::span<const u32> exits, const u64* targets,
              u64 position);

  // Whether a decoder would pass `address` before it has taken all the branches so far.
  bool is_ambiguous(u64 address) const;

  // Hands over what is left. The last step must have stopped the thread.
  void finish();

 private:
  static constexpr size_t kReturnStackSize = 64;

  // A direct jump or call, which has no packet, and the straight code that led to it.
  struct SilentBranch {
    u64 run_start;
    u64 from;
    u64 to;
  };

  void reserve(size_t bytes);
  void add_outcomes(u64 outcomes, unsigned count);
  void flush_outcomes();
  void add_branch(const Step& step);
  void forget_returns() { return_floor_ = return_top_; }
  void add_address(u8 packet, u64 address);
  void add_event(const Step& step);
  void add_bytes(std::initializer_list<u8> bytes);
  void add_time(u64 time);
  void begin_sync_point(u64 time);
  void make_unambiguous(u64 address);
  void spell_out_silent_branches();
  size_t size() const { return next_ - buffer_.data(); }

  Sink sink_;
  size_t piece_size_;
  std::vector<u8> buffer_;
  u8* next_ = nullptr;
  u8* end_ = nullptr;
  size_t last_sync_point_ = 0;
  u64 outcomes_ = 1;  // those not yet written, below a marker bit
  u64 last_address_ = 0;
  u64 run_start_ = 0;
  // A return to the address on top of this stack is written as a taken conditional branch.
  i64 return_top_ = 0;
  i64 return_floor_ = 0;  // the stack is empty when its top is here
  size_t silent_count_ = 0;
  std::array<u64, kReturnStackSize> returns_{};
  std::array<SilentBranch, 128> silent_{};  // since the last packet
};

}  // namespace bt::record::exact_trace
