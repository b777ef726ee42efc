#pragma once

#include <optional>

#include "base/types.h"

namespace bt::isa {

inline constexpr size_t kLongestInstruction = 15;

// How an instruction passes control on.
enum class Transfer : u8 {
  kNone,
  kConditional,  // jcc, jrcxz, loop
  kJump,
  kIndirectJump,
  kCall,
  kIndirectCall,
  kReturn,
  kSyscall,    // syscall, sysenter
  kInterrupt,  // int, int3
  kFar,        // far jumps, calls and returns, iret, sysret
  kTrap,       // ud2, hlt: control does not go on
};

struct Instruction {
  u8 length = 0;
  Transfer transfer = Transfer::kNone;
  u64 target = 0;  // 0 unless is_direct()

  bool is_direct() const {
    return transfer == Transfer::kConditional || transfer == Transfer::kJump ||
           transfer == Transfer::kCall;
  }
  bool is_indirect() const {
    return transfer == Transfer::kIndirectJump || transfer == Transfer::kIndirectCall;
  }
  bool is_call() const {
    return transfer == Transfer::kCall || transfer == Transfer::kIndirectCall;
  }
};

enum class Mode : u8 { kX86_64, kX86_32 };

// The instruction at the start of `code`, which lies at `address`. Empty if it is cut or invalid.
std::optional<Instruction> decode(Bytes code, u64 address, Mode mode = Mode::kX86_64);

}  // namespace bt::isa
