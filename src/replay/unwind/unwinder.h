#pragma once

#include <memory>
#include <vector>

#include "replay/process/address_space.h"
#include "replay/unwind/stack_walk.h"

namespace bt::unwind {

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
  class Sites;
  class RecordedCode;

  u16 machine_;
  std::unique_ptr<Sites> sites_;
};

}  // namespace bt::unwind
