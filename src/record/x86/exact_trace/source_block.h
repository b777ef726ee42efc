#pragma once

#include <vector>

#include "binary/isa/instruction.h"

namespace bt::record::exact_trace {

// What the translator needs to know about one of the program's instructions.
struct SourceInstruction : isa::Instruction {
  u16 offset = 0;  // in its block
  u8 opcode = 0;
  u8 rex = 0;
  u8 modrm_offset = 0;
  u8 scratch = 0;  // if rip-relative: a register that it leaves alone, and that can be its base
  bool rip_relative = false;
  bool loads_address = false;  // lea into a 64-bit register
  bool writes_memory = false;
  bool uses_fs = false;
  bool short_addresses = false;
  u16 popped = 0;           // bytes of arguments, by a return
  u64 operand_address = 0;  // if rip-relative
};

// The code for one fragment. It is empty if the first instruction cannot be translated.
struct SourceBlock {
  u64 address = 0;
  Bytes code;
  std::vector<SourceInstruction> instructions;
  // If empty: why the program cannot go on under the translator; null if it should fault here.
  const char* refusal = nullptr;
};

// The most code that a block can need.
inline constexpr size_t kLongestBlock = 512;

// `code` starts at `address`, and ends where the block must end at the latest.
void read_block(u64 address, Bytes code, SourceBlock& block);

}  // namespace bt::record::exact_trace
