#pragma once

#include "record/x86/lookahead/registers.h"

// The integer arithmetic and conditions of x86-64, on operands of `size` bytes.
namespace bt::record {

// The first eight are numbered as in their opcodes.
enum class Arithmetic : u8 {
  kAdd,
  kOr,
  kAddWithCarry,
  kSubtractWithBorrow,
  kAnd,
  kSubtract,
  kXor,
  kCompare,
  kTest,
};

constexpr bool keeps_result(Arithmetic arithmetic) { return arithmetic < Arithmetic::kCompare; }

constexpr u64 zero_extended(u64 value, size_t size) { return value & ~u64{0} >> (64 - 8 * size); }

constexpr u64 sign_extended(u64 value, size_t size) {
  return static_cast<i64>(value << (64 - 8 * size)) >> (64 - 8 * size);
}

// A result of 4 bytes clears the rest of its register, and a smaller one keeps it.
constexpr u64 register_with_result(u64 old, u64 result, size_t size) {
  return zero_extended(result, size) | (size < 4 ? old ^ zero_extended(old, size) : 0);
}

struct Outcome {
  u64 value;
  u64 flags;
};

inline Outcome calculate(Arithmetic arithmetic, u64 a, u64 b, size_t size, u64 flags) {
  using enum Arithmetic;
  using namespace cpu_flag;
  const u64 carry =
      arithmetic == kAddWithCarry || arithmetic == kSubtractWithBorrow ? flags & kCarry : 0;
  u64 value = 0;
  u64 carries = 0;  // out of each bit
  if (arithmetic == kAdd || arithmetic == kAddWithCarry) {
    value = a + b + carry;
    carries = (a & b) | ((a | b) & ~value);
  } else if (arithmetic == kSubtract || arithmetic == kCompare ||
             arithmetic == kSubtractWithBorrow) {
    value = a - b - carry;
    carries = (~a & b) | ((~a | b) & value);
  } else {
    value = arithmetic == kOr ? a | b : arithmetic == kXor ? a ^ b : a & b;
  }
  const size_t top = 8 * size - 1;
  flags &= ~kArithmetic;
  flags |= (carries >> top & 1) * kCarry;
  flags |= ((carries >> top ^ carries >> (top - 1)) & 1) * kOverflow;
  flags |= (carries >> 3 & 1) * kAdjust;
  flags |= (value >> top & 1) * kSign;
  flags |= (zero_extended(value, size) == 0) * kZero;
  flags |= !__builtin_parity(value & 0xff) * kParity;
  return {value, flags};
}

// The low bit of a condition code negates it.
inline bool holds(u8 condition, u64 flags) {
  using namespace cpu_flag;
  constexpr u64 kLess = u64{1} << 63;  // no flag of the CPU's
  static constexpr u64 kTested[] = {kOverflow, kCarry,  kZero, kCarry | kZero,
                                    kSign,     kParity, kLess, kLess | kZero};
  flags |= (!(flags & kSign) != !(flags & kOverflow)) * kLess;
  return ((flags & kTested[condition >> 1]) != 0) != (condition & 1);
}

}  // namespace bt::record
