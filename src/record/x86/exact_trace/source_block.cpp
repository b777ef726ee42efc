#include "record/x86/exact_trace/source_block.h"

#include "binary/isa/operands.h"

namespace bt::record::exact_trace {
namespace {

using isa::DetailedInstruction;
using isa::Transfer;

constexpr size_t kMostConditionals = 12;

const char* refusal_for(const DetailedInstruction& in) {
  constexpr const char* kUsesGs = "it uses the GS register, which the translator needs";
  switch (in.zydis.mnemonic) {
    case ZYDIS_MNEMONIC_RDGSBASE:
    case ZYDIS_MNEMONIC_WRGSBASE:
      return kUsesGs;
    case ZYDIS_MNEMONIC_XBEGIN:
      return "it starts a hardware transaction";
    case ZYDIS_MNEMONIC_SYSENTER:
      return "it makes a 32-bit system call";
    case ZYDIS_MNEMONIC_INT:
      return in.zydis.raw.imm[0].value.u == 0x80 ? "it makes a 32-bit system call" : nullptr;
    default:
      break;
  }
  if (in.transfer == Transfer::kFar) return "it makes a far jump, call or return";
  for (const ZydisDecodedOperand& operand : in.operands()) {
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.segment == ZYDIS_REGISTER_GS)
      return kUsesGs;
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER && operand.reg.value == ZYDIS_REGISTER_GS &&
        (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
      return kUsesGs;
  }
  return nullptr;
}

// A rip-relative operand ignores the bit that extends the base register, so it may be set.
bool extends_base(const ZydisDecodedInstruction& in) {
  switch (in.encoding) {
    case ZYDIS_INSTRUCTION_ENCODING_VEX:
      return !in.raw.vex.B;
    case ZYDIS_INSTRUCTION_ENCODING_EVEX:
      return !in.raw.evex.B;
    case ZYDIS_INSTRUCTION_ENCODING_XOP:
      return !in.raw.xop.B;
    default:
      return in.raw.rex.B;
  }
}

u8 unused_base_register(const DetailedInstruction& in) {
  u32 used = 1 << 4 | 1 << 12;  // as bases, these need a longer encoding
  for (const ZydisDecodedOperand& operand : in.operands()) {
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER) continue;
    const ZydisRegister whole =
        ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand.reg.value);
    if (ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64)
      used |= 1 << ZydisRegisterGetId(whole);
  }
  u8 reg = extends_base(in.zydis) ? 8 : 0;
  while (used >> reg & 1) ++reg;
  return reg;
}

SourceInstruction describe(const DetailedInstruction& in, u64 address) {
  const ZydisDecodedInstruction& zydis = in.zydis;
  SourceInstruction out{in};
  out.opcode = zydis.opcode;
  out.rex = zydis.raw.rex.R << 2 | zydis.raw.rex.X << 1 | zydis.raw.rex.B;
  out.modrm_offset = zydis.raw.modrm.offset;
  out.uses_fs = zydis.attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS;
  out.short_addresses = zydis.address_width == 32;
  if (in.transfer == Transfer::kReturn) out.popped = zydis.raw.imm[0].value.u;
  for (const ZydisDecodedOperand& operand : in.operands()) {
    if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY) continue;
    out.writes_memory |= (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
    if (operand.mem.base != ZYDIS_REGISTER_RIP && operand.mem.base != ZYDIS_REGISTER_EIP) continue;
    out.rip_relative = true;
    out.operand_address = address + in.length + operand.mem.disp.value;
    out.scratch = unused_base_register(in);
    out.loads_address =
        zydis.mnemonic == ZYDIS_MNEMONIC_LEA && zydis.operand_width == 64 && !out.short_addresses;
  }
  return out;
}

}  // namespace

void read_block(u64 address, Bytes code, SourceBlock& block) {
  block.address = address;
  block.instructions.clear();
  block.refusal = nullptr;
  size_t size = 0;
  size_t conditionals = 0;
  DetailedInstruction in;
  while (conditionals < kMostConditionals && block.instructions.size() < UINT8_MAX &&
         isa::decode_detailed(code.subspan(size), address + size, in)) {
    // The kernel may run these again, so they stand alone: nothing before them is logged twice.
    const bool enters_kernel =
        in.transfer == Transfer::kSyscall || in.transfer == Transfer::kInterrupt;
    block.refusal = refusal_for(in);
    if (block.refusal || (enters_kernel && size)) break;
    block.instructions.push_back(describe(in, address + size));
    block.instructions.back().offset = size;
    size += in.length;
    if (in.transfer == Transfer::kConditional)
      ++conditionals;
    else if (in.transfer != Transfer::kNone)
      break;
  }
  block.code = code.first(size);
}

}  // namespace bt::record::exact_trace
