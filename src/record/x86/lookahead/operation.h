#pragma once

#include "binary/isa/instruction.h"
#include "binary/isa/operands.h"
#include "record/x86/lookahead/arithmetic.h"
#include "record/x86/lookahead/native_runner.h"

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

  bool operator==(const MemoryOperand&) const = default;
};

// An instruction, prepared for the look-ahead. It does not depend on its address.
struct Operation {
  enum class Kind : u8 {
    kUnknowable,  // its result comes from outside, as with rdtsc, or we cannot run it safely
    kSystemCall,
    kSpinWait,
    kNothing,
    kNative,
    // These four write to `reg`, else to memory. They read `source`, else memory if that is not
    // what they write to, else `immediate`.
    kMove,
    kMoveIf,
    kSetIf,
    kArithmetic,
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
  isa::Transfer transfer = isa::Transfer::kNone;
  u8 condition = 0;
  Arithmetic arithmetic = Arithmetic::kAdd;
  // The operand is this register, else `memory` if there is one, else `immediate`.
  i8 reg = kNoRegister;
  i8 source = kNoRegister;
  u8 vector_index = 0;  // the register with a gather's or scatter's indices
  bool has_memory : 1 = false;
  bool writes_memory : 1 = false;
  bool must_be_aligned : 1 = false;
  bool repeats : 1 = false;
  bool is_signed : 1 = false;          // for a move to a larger register
  bool has_wide_indices : 1 = false;   // for a gather or scatter: 8 bytes each, not 4
  bool has_mask_register : 1 = false;  // AVX-512's, not AVX2's vector of signs
  u8 size = 0;                         // of the operand
  u8 result_size = 0;                  // of a move
  ExtraState extra_state = ExtraState::kNone;
  MemoryOperand memory;
  i32 immediate = 0;  // for a branch, the distance from its end
  NativeRunner::Handle installed = 0;

  bool operator==(const Operation&) const = default;
};

// `instruction` is exactly one valid instruction.
Operation prepare_operation(Bytes instruction, NativeRunner& runner);

// Which of a traced program's instructions the recorder may run itself. The program is untrusted,
// so everything is refused that is not known to be a pure function of its operands.
// Empty if the instruction must not be run.
std::optional<ExtraState> state_for_native_run(const isa::DetailedInstruction& in);

// Whether the instruction faults unless its memory operand is aligned to its size.
bool needs_alignment(const isa::DetailedInstruction& in, size_t size);

}  // namespace bt::record
