#include <algorithm>

#include "record/x86/lookahead/operation.h"

namespace bt::record {
namespace {

using isa::DetailedInstruction;

std::optional<ExtraState> state_for_category(const ZydisDecodedInstruction& in) {
  switch (in.meta.category) {
    case ZYDIS_CATEGORY_ADOX_ADCX:
    case ZYDIS_CATEGORY_BINARY:
    case ZYDIS_CATEGORY_BITBYTE:
    case ZYDIS_CATEGORY_BMI1:
    case ZYDIS_CATEGORY_BMI2:
    case ZYDIS_CATEGORY_CMOV:
    case ZYDIS_CATEGORY_DATAXFER:
    case ZYDIS_CATEGORY_LOGICAL:
    case ZYDIS_CATEGORY_LZCNT:
    case ZYDIS_CATEGORY_ROTATE:
    case ZYDIS_CATEGORY_SEMAPHORE:
    case ZYDIS_CATEGORY_SETCC:
    case ZYDIS_CATEGORY_SHIFT:
      return ExtraState::kNone;
    case ZYDIS_CATEGORY_FLAGOP:
      if (in.mnemonic == ZYDIS_MNEMONIC_CLI || in.mnemonic == ZYDIS_MNEMONIC_STI) break;
      return ExtraState::kNone;
    case ZYDIS_CATEGORY_CONVERT:  // cvtsd2si from memory names no vector register, but rounds
      return in.meta.isa_ext == ZYDIS_ISA_EXT_BASE || in.meta.isa_ext == ZYDIS_ISA_EXT_LONGMODE
                 ? ExtraState::kNone
                 : ExtraState::kVector;
    case ZYDIS_CATEGORY_AES:
    case ZYDIS_CATEGORY_AVX:
    case ZYDIS_CATEGORY_AVX2:
    case ZYDIS_CATEGORY_AVX512:
    case ZYDIS_CATEGORY_AVX512_BITALG:
    case ZYDIS_CATEGORY_AVX512_VBMI:
    case ZYDIS_CATEGORY_AVX512_VP2INTERSECT:
    case ZYDIS_CATEGORY_BLEND:
    case ZYDIS_CATEGORY_BROADCAST:
    case ZYDIS_CATEGORY_COMPRESS:
    case ZYDIS_CATEGORY_CONFLICT:
    case ZYDIS_CATEGORY_EXPAND:
    case ZYDIS_CATEGORY_FMA4:
    case ZYDIS_CATEGORY_FP16:
    case ZYDIS_CATEGORY_GFNI:
    case ZYDIS_CATEGORY_IFMA:
    case ZYDIS_CATEGORY_KMASK:
    case ZYDIS_CATEGORY_LOGICAL_FP:
    case ZYDIS_CATEGORY_PCLMULQDQ:
    case ZYDIS_CATEGORY_SHA:
    case ZYDIS_CATEGORY_SSE:
    case ZYDIS_CATEGORY_STTNI:
    case ZYDIS_CATEGORY_VAES:
    case ZYDIS_CATEGORY_VBMI2:
    case ZYDIS_CATEGORY_VEX:
    case ZYDIS_CATEGORY_VFMA:
    case ZYDIS_CATEGORY_VPCLMULQDQ:
      return ExtraState::kVector;
    case ZYDIS_CATEGORY_FCMOV:
    case ZYDIS_CATEGORY_MMX:
    case ZYDIS_CATEGORY_X87_ALU:
      return ExtraState::kVectorAndX87;
    default:
      break;
  }
  return std::nullopt;
}

std::optional<ExtraState> state_for_register(ZydisRegister reg) {
  if (reg == ZYDIS_REGISTER_MXCSR) return ExtraState::kVector;
  if (reg == ZYDIS_REGISTER_X87CONTROL || reg == ZYDIS_REGISTER_X87STATUS ||
      reg == ZYDIS_REGISTER_X87TAG)
    return ExtraState::kVectorAndX87;
  switch (ZydisRegisterGetClass(reg)) {
    case ZYDIS_REGCLASS_GPR8:
    case ZYDIS_REGCLASS_GPR16:
    case ZYDIS_REGCLASS_GPR32:
    case ZYDIS_REGCLASS_GPR64:
    case ZYDIS_REGCLASS_FLAGS:
      return ExtraState::kNone;
    case ZYDIS_REGCLASS_XMM:
    case ZYDIS_REGCLASS_YMM:
    case ZYDIS_REGCLASS_ZMM:
    case ZYDIS_REGCLASS_MASK:
      return ExtraState::kVector;
    case ZYDIS_REGCLASS_X87:
    case ZYDIS_REGCLASS_MMX:
      return ExtraState::kVectorAndX87;
    default:
      return std::nullopt;
  }
}

// Whether the ModRM byte gives the whole of the memory that is touched.
bool can_redirect(const DetailedInstruction& in, const ZydisDecodedOperand& operand) {
  const ZydisMnemonic name = in.zydis.mnemonic;
  const bool tests_bit = name == ZYDIS_MNEMONIC_BT || name == ZYDIS_MNEMONIC_BTC ||
                         name == ZYDIS_MNEMONIC_BTR || name == ZYDIS_MNEMONIC_BTS;
  if (tests_bit && in.operands()[1].type == ZYDIS_OPERAND_TYPE_REGISTER) return false;
  return operand.mem.type == ZYDIS_MEMOP_TYPE_MEM &&
         operand.encoding == ZYDIS_OPERAND_ENCODING_MODRM_RM && operand.size > 0 &&
         operand.size <= NativeRunner::kLargestOperand * 8;
}

}  // namespace

std::optional<ExtraState> state_for_native_run(const DetailedInstruction& in) {
  std::optional<ExtraState> state = state_for_category(in.zydis);
  if (!state || in.zydis.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) return std::nullopt;
  if (in.zydis.encoding == ZYDIS_INSTRUCTION_ENCODING_MVEX ||
      in.zydis.encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW)
    return std::nullopt;
  for (const ZydisDecodedOperand& operand : in.operands()) {
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
      const auto needed = state_for_register(operand.reg.value);
      if (!needed) return std::nullopt;
      state = std::max(state, needed);
    } else if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
      if (!can_redirect(in, operand)) return std::nullopt;
    } else if (operand.type != ZYDIS_OPERAND_TYPE_IMMEDIATE) {
      return std::nullopt;
    }
  }
  return state;
}

// Volume 2 of the Intel manual, "Exception classifications".
bool needs_alignment(const DetailedInstruction& in, size_t size) {
  const std::string_view name = ZydisMnemonicGetString(in.zydis.mnemonic);
  if (size < 16 || in.zydis.meta.category == ZYDIS_CATEGORY_X87_ALU) return false;
  if (in.zydis.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
    return name.starts_with("vmovap") || name.starts_with("vmovdqa") || name.starts_with("vmovnt");
  return !name.starts_with("movup") && !name.ends_with("dqu") && !name.starts_with("pcmpistr") &&
         !name.starts_with("pcmpestr");
}

}  // namespace bt::record
