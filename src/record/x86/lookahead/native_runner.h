#pragma once

#include <csignal>

#include "base/file.h"
#include "record/x86/lookahead/registers.h"

namespace bt::record {

// Which registers beyond the general ones an instruction needs.
enum class ExtraState : u8 { kNone, kVector, kVectorAndX87 };

// Runs single instructions of the traced program on this CPU, with that program's registers, so
// that arithmetic, SSE and AVX-512 need no semantics of our own. The caller must install only
// instructions that touch nothing but registers and operand().
// One runner exists at a time, and only the thread that made it may use it.
class NativeRunner {
 public:
  static constexpr size_t kLargestOperand = 64;
  using Handle = u32;  // of an installed instruction; never 0

  NativeRunner();
  NativeRunner(const NativeRunner&) = delete;
  ~NativeRunner();

  // Stands in for the instruction's memory operand.
  std::span<u8, kLargestOperand> operand();
  // Copies an instruction into executable memory. 0 when there is no room.
  Handle install(Bytes instruction);
  // The same, with its memory operand pointed at operand(). `head` has no prefix that concerns the
  // address, and ends with the ModRM byte.
  Handle install_redirected(Bytes head, Bytes immediate);
  bool is_nearly_full() const;
  void forget_all();

  // False if the instruction faulted; the registers then mean nothing.
  bool run(Handle installed, CpuRegisters& registers, ExtraState extra, VectorState& vectors);

 private:
  MappedMemory arena_;
  size_t used_ = 0;
  u64 enabled_state_ = 0;  // XCR0
  MappedMemory signal_stack_;
  stack_t previous_stack_{};
};

}  // namespace bt::record
