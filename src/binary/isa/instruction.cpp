#include "binary/isa/instruction.h"

#include "binary/isa/operands.h"

namespace bt::isa {
namespace {

const ZydisDecoder* decoder_for(Mode mode) {
  const auto make = [](ZydisMachineMode machine, ZydisStackWidth width) {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, machine, width);
    return decoder;
  };
  static const ZydisDecoder wide = make(ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  static const ZydisDecoder narrow = make(ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
  return mode == Mode::kX86_64 ? &wide : &narrow;
}

Transfer transfer_of(const ZydisDecodedInstruction& in) {
  if (in.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR) return Transfer::kFar;
  const bool direct = in.raw.imm[0].is_relative;
  switch (in.mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
      return direct ? Transfer::kJump : Transfer::kIndirectJump;
    case ZYDIS_MNEMONIC_CALL:
      return direct ? Transfer::kCall : Transfer::kIndirectCall;
    case ZYDIS_MNEMONIC_RET:
      return Transfer::kReturn;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
      return Transfer::kSyscall;
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_INTO:
      return Transfer::kInterrupt;
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_SYSRET:
    case ZYDIS_MNEMONIC_SYSEXIT:
      return Transfer::kFar;
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
      return Transfer::kTrap;
    case ZYDIS_MNEMONIC_XBEGIN:  // Zydis files it under branches, but only an abort jumps
      return Transfer::kNone;
    default:
      return direct && in.meta.category == ZYDIS_CATEGORY_COND_BR ? Transfer::kConditional
                                                                  : Transfer::kNone;
  }
}

Instruction summarize(const ZydisDecodedInstruction& in, u64 address, Mode mode) {
  Instruction out{in.length, transfer_of(in)};
  if (out.is_direct()) {
    out.target = address + in.length + in.raw.imm[0].value.u;
    if (mode == Mode::kX86_32) out.target = static_cast<u32>(out.target);
  }
  return out;
}

}  // namespace

std::optional<Instruction> decode(Bytes code, u64 address, Mode mode) {
  ZydisDecodedInstruction in;
  if (ZYAN_FAILED(
          ZydisDecoderDecodeInstruction(decoder_for(mode), nullptr, code.data(), code.size(), &in)))
    return std::nullopt;
  return summarize(in, address, mode);
}

bool decode_detailed(Bytes code, u64 address, DetailedInstruction& out, Mode mode) {
  if (ZYAN_FAILED(ZydisDecoderDecodeFull(decoder_for(mode), code.data(), code.size(), &out.zydis,
                                         out.operand_storage)))
    return false;
  static_cast<Instruction&>(out) = summarize(out.zydis, address, mode);
  return true;
}

}  // namespace bt::isa
