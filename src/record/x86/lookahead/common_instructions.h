#pragma once

#include <optional>

#include "base/types.h"
#include "record/x86/lookahead/operation.h"

namespace bt::record {

// Prepares the instruction at the start of `code` if it is one of the moves, sums, shifts and
// branches that make up nearly all compiled code. A large program meets dozens of new instructions
// in each sample, and with Zydis for all of them, decoding was a quarter of the time that it stood
// still.
std::optional<Operation> prepare_common_instruction(Bytes code, NativeRunner& runner);
// Only those of them that the look-ahead carries out itself.
std::optional<Operation> prepare_interpreted_instruction(Bytes code);

// The most frequent of the instructions that the CPU runs for the look-ahead. Each has a ModRM
// byte.
struct NativeEncoding {
  u8 prefix = 0;   // 0x66, 0xf2, 0xf3 or none
  u16 opcode = 0;  // with 0x0f in its high byte, if it has two
  u8 modrm = 0;
  u8 width = 0;  // of an integer operand, as the prefixes have it
};

// Of the operand that may be in memory, and of what follows it.
struct NativeShape {
  u8 size = 0;
  bool is_written = false;
  u8 immediate_size = 0;
  bool is_vector = false;
  bool must_be_aligned = false;
};

std::optional<NativeShape> common_native_shape(const NativeEncoding& encoding);

}  // namespace bt::record
