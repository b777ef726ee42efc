#pragma once

#include <Zydis/Zydis.h>

#include "binary/isa/instruction.h"

// Zydis's whole view of an instruction, for code that runs or rewrites it.
namespace bt::isa {

struct DetailedInstruction : Instruction {
  ZydisDecodedInstruction zydis;
  ZydisDecodedOperand operand_storage[ZYDIS_MAX_OPERAND_COUNT];

  // The written operands, then the implied ones.
  std::span<const ZydisDecodedOperand> operands() const {
    return {operand_storage, zydis.operand_count};
  }
};

// False if the instruction is cut or invalid.
bool decode_detailed(Bytes code, u64 address, DetailedInstruction& out, Mode mode = Mode::kX86_64);

}  // namespace bt::isa
