#pragma once

#include "machine/instruction.h"
#include "record/lookahead/native_runner.h"

namespace bt::record {

inline constexpr i8 kNoRegister = -1;

struct MemoryOperand {
  enum class Segment : u8 { kFlat, kFs, kGs };

  i32 displacement = 0;
  i8 base = kNoRegister;
  i8 index = kNoRegister;
  u8 scale = 0;
  Segment segment = Segment::kFlat;
  bool is_ip_relative = false;
  bool is_32_bit = false;
};

// An instruction, prepared for the look-ahead. It does not depend on its address.
struct Operation {
  enum class Kind : u8 {
    kUnknowable,  // its result comes from outside, as with rdtsc, or we cannot run it safely
    kSystemCall,
    kSpinWait,
    kNothing,
    kNative,
    kMove,  // mov and movzx to a whole register, and stores; common enough to be worth interpreting
    kLoadAddress,
    kPush,
    kPop,
    kLeave,
    kSetDirection,
    kMoveString,
    kStoreString,
    kGather,  // `immediate` elements of `size` bytes in the vector `reg`, under the mask `source`
    kScatter,
    kConditional,
    kCountedLoop,  // loop and jrcxz, with the low bits of their opcode as the condition
    kJump,
    kCall,
    kReturn,
  };

  u8 length = 0;
  Kind kind = Kind::kUnknowable;
  machine::Transfer transfer = machine::Transfer::kNone;
  u8 condition = 0;
  // The operand is this register, else `memory` if there is one, else `immediate`.
  i8 reg = kNoRegister;
  i8 source = kNoRegister;  // for kMove
  u8 vector_index = 0;      // the register with a gather's or scatter's indices
  bool has_memory : 1 = false;
  bool writes_memory : 1 = false;
  bool must_be_aligned : 1 = false;
  bool repeats : 1 = false;
  bool has_wide_indices : 1 = false;   // for a gather or scatter: 8 bytes each, not 4
  bool has_mask_register : 1 = false;  // AVX-512's, not AVX2's vector of signs
  u8 size = 0;                         // of the operand
  ExtraState extra_state = ExtraState::kNone;
  MemoryOperand memory;
  i32 immediate = 0;  // for a branch, the distance from its end
  NativeRunner::Handle installed = 0;
};

// `instruction` is exactly one valid instruction.
Operation prepare_operation(Bytes instruction, NativeRunner& runner);

}  // namespace bt::record
