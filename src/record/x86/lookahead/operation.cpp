#include "record/x86/lookahead/operation.h"

#include <algorithm>
#include <vector>

#include "record/x86/lookahead/registers.h"

namespace bt::record {
namespace {

using isa::DetailedInstruction;
using isa::Transfer;
using Kind = Operation::Kind;

i8 number_of(ZydisRegister reg) {
  const ZydisRegisterClass type = ZydisRegisterGetClass(reg);
  const bool is_general = type == ZYDIS_REGCLASS_GPR64 || type == ZYDIS_REGCLASS_GPR32;
  return is_general ? ZydisRegisterGetId(reg) : kNoRegister;
}

void take_memory(const DetailedInstruction& in, const ZydisDecodedOperand& operand, Operation& op) {
  using enum MemoryOperand::Segment;
  const auto& memory = operand.mem;
  op.has_memory = true;
  op.writes_memory = operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
  op.size = operand.size / 8;
  op.memory = {
      .displacement = static_cast<i32>(memory.disp.value),
      .base = number_of(memory.base),
      .index = number_of(memory.index),
      .scale = memory.scale,
      .segment = memory.segment == ZYDIS_REGISTER_FS   ? kFs
                 : memory.segment == ZYDIS_REGISTER_GS ? kGs
                                                       : kFlat,
      .is_ip_relative = memory.base == ZYDIS_REGISTER_RIP || memory.base == ZYDIS_REGISTER_EIP,
      .is_32_bit = in.zydis.address_width == 32};
}

// For instructions that move one 64-bit value to or from the stack or the instruction pointer.
Kind with_first_operand(Kind kind, const DetailedInstruction& in, Operation& op) {
  // Intel and AMD disagree on what the operand size prefix does to a branch.
  if (in.zydis.operand_width != 64) return Kind::kUnknowable;
  if (in.zydis.attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE && !in.zydis.raw.rex.W)
    return Kind::kUnknowable;
  if (in.zydis.operand_count_visible == 0) return kind;
  const ZydisDecodedOperand& operand = in.operands()[0];
  if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
    take_memory(in, operand, op);
  } else if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    op.immediate = static_cast<i32>(operand.imm.value.s);
  } else {
    op.reg = number_of(operand.reg.value);
    if (op.reg == kNoRegister) return Kind::kUnknowable;
  }
  return kind;
}

Kind prepare_conditional(const DetailedInstruction& in, Operation& op) {
  const bool counts = (in.zydis.opcode & 0xfc) == 0xe0;
  if (in.zydis.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY) return Kind::kUnknowable;
  if (counts && in.zydis.address_width != 64) return Kind::kUnknowable;
  op.condition = in.zydis.opcode & 15;
  return with_first_operand(counts ? Kind::kCountedLoop : Kind::kConditional, in, op);
}

Kind prepare_string(const DetailedInstruction& in, Operation& op) {
  constexpr u64 kUnusual =
      ZYDIS_ATTRIB_HAS_SEGMENT_FS | ZYDIS_ATTRIB_HAS_SEGMENT_GS | ZYDIS_ATTRIB_HAS_REPNE;
  if (in.zydis.address_width != 64 || in.zydis.attributes & kUnusual) return Kind::kUnknowable;
  op.size = in.zydis.operand_width / 8;
  op.repeats = in.zydis.attributes & ZYDIS_ATTRIB_HAS_REP;
  const u8 family = in.zydis.opcode & 0xfe;
  return family == 0xa4   ? Kind::kMoveString
         : family == 0xaa ? Kind::kStoreString
                          : Kind::kUnknowable;
}

bool has_vector_of_addresses(const DetailedInstruction& in) {
  return std::ranges::any_of(in.operands(), [](const ZydisDecodedOperand& operand) {
    return operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.type == ZYDIS_MEMOP_TYPE_VSIB;
  });
}

// These touch many addresses, so they cannot be run with a stand-in operand.
Kind prepare_gather_or_scatter(const DetailedInstruction& in, Operation& op) {
  const u8 family = in.zydis.opcode & 0xfc;
  op.has_mask_register = in.zydis.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX;
  if (in.zydis.encoding == ZYDIS_INSTRUCTION_ENCODING_MVEX || (family != 0x90 && family != 0xa0) ||
      !(op.has_mask_register ? cpu_has_avx512() : cpu_has_avx2()))
    return Kind::kUnknowable;
  for (const ZydisDecodedOperand& operand : in.operands()) {
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
      take_memory(in, operand, op);
      op.vector_index = ZydisRegisterGetId(operand.mem.index);
    } else {
      const bool is_data = operand.encoding == ZYDIS_OPERAND_ENCODING_MODRM_REG;
      (is_data ? op.reg : op.source) = ZydisRegisterGetId(operand.reg.value);
    }
  }
  op.has_wide_indices = in.zydis.opcode & 1;
  op.immediate = in.zydis.avx.vector_length / (op.has_wide_indices || op.size == 8 ? 64 : 32);
  return family == 0x90 ? Kind::kGather : Kind::kScatter;
}

bool is_address_prefix(u8 byte) {
  return byte == 0x67 || byte == 0x64 || byte == 0x65 || (byte & 0xe7) == 0x26;
}

NativeRunner::Handle install_redirected(const DetailedInstruction& in, Bytes bytes,
                                        NativeRunner& runner) {
  const auto& raw = in.zydis.raw;
  std::vector<u8> code;
  for (size_t i = 0; i < raw.modrm.offset; ++i) {
    // A REX prefix counts only as the last one, and must not become that.
    const bool is_idle_rex = i + 1 < raw.prefix_count && (bytes[i] & 0xf0) == 0x40;
    if (i >= raw.prefix_count || !(is_address_prefix(bytes[i]) || is_idle_rex))
      code.push_back(bytes[i]);
  }
  code.push_back(bytes[raw.modrm.offset]);
  const bool has_sib = in.zydis.attributes & ZYDIS_ATTRIB_HAS_SIB;
  return runner.install_redirected(
      code, bytes.subspan(raw.modrm.offset + 1 + has_sib + raw.disp.size / 8));
}

Kind prepare_native(const DetailedInstruction& in, Bytes bytes, NativeRunner& runner,
                    Operation& op) {
  const std::optional<ExtraState> state = state_for_native_run(in);
  if (!state) return Kind::kUnknowable;
  op.extra_state = *state;
  for (const ZydisDecodedOperand& operand : in.operands())
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) take_memory(in, operand, op);
  op.must_be_aligned = op.has_memory && needs_alignment(in, op.size);
  op.installed = op.has_memory ? install_redirected(in, bytes, runner) : runner.install(bytes);
  return op.installed ? Kind::kNative : Kind::kUnknowable;
}

Kind prepare_plain(const DetailedInstruction& in, Bytes bytes, NativeRunner& runner,
                   Operation& op) {
  switch (in.zydis.mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_ENDBR64:
    case ZYDIS_MNEMONIC_LFENCE:
    case ZYDIS_MNEMONIC_MFENCE:
    case ZYDIS_MNEMONIC_SFENCE:
      return Kind::kNothing;
    case ZYDIS_MNEMONIC_PAUSE:
      return Kind::kSpinWait;
    case ZYDIS_MNEMONIC_PUSH:
      return with_first_operand(Kind::kPush, in, op);
    case ZYDIS_MNEMONIC_POP:
      return with_first_operand(Kind::kPop, in, op);
    case ZYDIS_MNEMONIC_LEAVE:
      return with_first_operand(Kind::kLeave, in, op);
    case ZYDIS_MNEMONIC_CLD:
    case ZYDIS_MNEMONIC_STD:
      op.immediate = in.zydis.mnemonic == ZYDIS_MNEMONIC_STD;
      return Kind::kSetDirection;
    case ZYDIS_MNEMONIC_LEA:
      take_memory(in, in.operands()[1], op);
      op.memory.segment = MemoryOperand::Segment::kFlat;
      op.reg = number_of(in.operands()[0].reg.value);
      op.size = in.zydis.operand_width / 8;
      return op.reg == kNoRegister ? Kind::kUnknowable : Kind::kLoadAddress;
    default:
      if (in.zydis.meta.category == ZYDIS_CATEGORY_PREFETCH) return Kind::kNothing;
      if (in.zydis.meta.category == ZYDIS_CATEGORY_STRINGOP) return prepare_string(in, op);
      if (has_vector_of_addresses(in)) return prepare_gather_or_scatter(in, op);
      return prepare_native(in, bytes, runner, op);
  }
}

Kind prepare(const DetailedInstruction& in, Bytes bytes, NativeRunner& runner, Operation& op) {
  switch (in.transfer) {
    case Transfer::kNone:
      return prepare_plain(in, bytes, runner, op);
    case Transfer::kConditional:
      return prepare_conditional(in, op);
    case Transfer::kJump:
    case Transfer::kIndirectJump:
      return with_first_operand(Kind::kJump, in, op);
    case Transfer::kCall:
    case Transfer::kIndirectCall:
      return with_first_operand(Kind::kCall, in, op);
    case Transfer::kReturn:
      return with_first_operand(Kind::kReturn, in, op);
    case Transfer::kSyscall:
    case Transfer::kInterrupt:
      return Kind::kSystemCall;
    default:
      return Kind::kUnknowable;
  }
}

}  // namespace

Operation prepare_operation(Bytes instruction, NativeRunner& runner) {
  Operation op;
  op.length = instruction.size();
  DetailedInstruction in;
  if (!isa::decode_detailed(instruction, 0, in)) return op;
  op.transfer = in.transfer;
  op.kind = prepare(in, instruction, runner, op);
  return op;
}

}  // namespace bt::record
