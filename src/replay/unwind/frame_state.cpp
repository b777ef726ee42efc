#include "replay/unwind/frame_state.h"

#include <dwarf.h>

#include "base/error.h"

namespace bt::unwind {
namespace {

constexpr int kMaxOperations = 256;

std::optional<u64> binary_operation(u8 opcode, u64 a, u64 b) {
  const auto signed_a = static_cast<i64>(a);
  const auto signed_b = static_cast<i64>(b);
  switch (opcode) {
    case DW_OP_and:
      return a & b;
    case DW_OP_or:
      return a | b;
    case DW_OP_xor:
      return a ^ b;
    case DW_OP_plus:
      return a + b;
    case DW_OP_minus:
      return a - b;
    case DW_OP_mul:
      return a * b;
    case DW_OP_shl:
      return b < 64 ? a << b : 0;
    case DW_OP_shr:
      return b < 64 ? a >> b : 0;
    case DW_OP_eq:
      return a == b;
    case DW_OP_ne:
      return a != b;
    case DW_OP_ge:
      return signed_a >= signed_b;
    case DW_OP_gt:
      return signed_a > signed_b;
    case DW_OP_le:
      return signed_a <= signed_b;
    case DW_OP_lt:
      return signed_a < signed_b;
    default:
      return std::nullopt;
  }
}

std::optional<u64> constant(u8 opcode, ByteReader& in) {
  if (opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31) return opcode - DW_OP_lit0;
  if (opcode == DW_OP_constu) return in.uleb();
  if (opcode == DW_OP_consts) return in.sleb();
  if (opcode < DW_OP_const1u || opcode > DW_OP_const8s) return std::nullopt;
  // These come in pairs, unsigned then signed, of 1, 2, 4 and 8 bytes.
  const size_t size = size_t{1} << (opcode - DW_OP_const1u) / 2;
  const u64 value = in.read_sized(size);
  const size_t unused_bits = 64 - 8 * size;
  return (opcode - DW_OP_const1u) % 2 ? static_cast<i64>(value << unused_bits) >> unused_bits
                                      : value;
}

}  // namespace

std::optional<u64> evaluate(Bytes expression, const RegisterFile& registers, const StackCopy& stack,
                            std::optional<u64> first) try {
  std::vector<u64> values;
  if (first) values.push_back(*first);
  const auto pop = [&] {
    if (values.empty()) fail("an expression's stack is empty");
    const u64 top = values.back();
    values.pop_back();
    return top;
  };
  ByteReader in(expression, stack.swapped);
  for (int operations = 0; !in.done(); ++operations) {
    if (operations == kMaxOperations) return std::nullopt;
    const u8 opcode = in.read<u8>();
    std::optional<u64> result = constant(opcode, in);
    if (opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31) {
      result = registers.get(opcode - DW_OP_breg0);
      if (result) *result += in.sleb();
    } else if (opcode == DW_OP_deref) {
      result = stack.word_at(pop());
    } else if (opcode == DW_OP_plus_uconst) {
      result = pop() + in.uleb();
    } else if (opcode == DW_OP_dup) {
      result = values.emplace_back(pop());
    } else if (opcode == DW_OP_drop) {
      pop();
      continue;
    } else if (!result) {
      const u64 second = pop();
      result = binary_operation(opcode, pop(), second);
    }
    if (!result) return std::nullopt;
    values.push_back(*result);
  }
  return pop();
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace bt::unwind
