#pragma once

#include <memory>
#include <vector>

#include "formats/perfdata/sample.h"
#include "replay/process/address_space.h"

namespace bt::unwind {

struct UnwoundFrame {
  u64 address;
  const process::Mapping* mapping;
  // False for the sampled instruction, and for one that a signal interrupted.
  bool is_return_address;
  u64 stack_pointer = 0;
};

enum class StackEnd : u8 {
  kOutermost,   // the thread's first function was reached
  kCopyRanOut,  // the stack went on beyond what was copied
  kNoRule,      // no file says how to go on
  kTooDeep,     // there are more frames than were asked for
};

// Turns the registers and stack copy of a --call-graph dwarf sample into return addresses, for
// x86-64 and AArch64. One Unwinder serves all threads.
class Unwinder {
 public:
  // `machine` is an ELF machine, or 0 to tell it from the registers that samples hold.
  explicit Unwinder(u16 machine);
  ~Unwinder();

  static bool supports(u16 machine);

  // Replaces `frames`, innermost first. They are empty if the sample has no user registers.
  StackEnd unwind(const perfdata::Sample& sample, process::AddressSpace space, size_t most_frames,
                  std::vector<UnwoundFrame>& frames) const;
  // On AArch64: the return address of the code at `address`, if a walk along frame pointers misses
  // it because that code has no frame record just then.
  std::optional<u64> caller_in_link_register(const perfdata::Sample& sample,
                                             process::AddressSpace space, u64 address) const;

 private:
  class Rules;

  u16 machine_;
  std::unique_ptr<Rules> rules_;
};

}  // namespace bt::unwind
