#include "binary/isa/disassembler.h"

#include <elf.h>

#include "binary/isa/operands.h"

namespace bt::isa {
namespace {

class X86Disassembler final : public Disassembler {
 public:
  X86Disassembler(Mode mode, Syntax syntax) : mode_(mode), syntax_(syntax) {
    ZydisFormatterInit(&formatter_, syntax == Syntax::kAtt ? ZYDIS_FORMATTER_STYLE_ATT
                                                           : ZYDIS_FORMATTER_STYLE_INTEL);
    for (const ZydisFormatterProperty off :
         {ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
          ZYDIS_FORMATTER_PROP_ADDR_PADDING_RELATIVE, ZYDIS_FORMATTER_PROP_DISP_PADDING,
          ZYDIS_FORMATTER_PROP_IMM_PADDING})
      ZydisFormatterSetProperty(&formatter_, off, 0);
    ZydisFormatterSetProperty(&formatter_, ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE);
  }

  Disassembled read(Bytes code, u64 address) override {
    DetailedInstruction in;
    char text[256];
    if (!decode_detailed(code, address, in, mode_) ||
        ZYAN_FAILED(ZydisFormatterFormatInstruction(&formatter_, &in.zydis, in.operand_storage,
                                                    in.zydis.operand_count_visible, text,
                                                    sizeof text, address, nullptr)))
      return {{.length = 1}, address, 0, "(bad)"};
    Disassembled out{in, address, 0, text};
    for (const ZydisDecodedOperand& operand : in.operands())
      if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.base == ZYDIS_REGISTER_RIP)
        out.data = address + in.length + operand.mem.disp.value;
    // Zydis leaves out the star, without which AT&T's syntax means a direct branch.
    if (in.is_indirect() && syntax_ == Syntax::kAtt && out.text.find('*') == std::string::npos)
      out.text.insert(out.text.rfind(' ') + 1, 1, '*');
    return out;
  }

 private:
  Mode mode_;
  Syntax syntax_;
  ZydisFormatter formatter_;
};

}  // namespace

std::unique_ptr<Disassembler> Disassembler::make(const Architecture& architecture, Syntax syntax) {
  if (architecture.elf_machine != EM_X86_64 && architecture.elf_machine != EM_386)
    return make_llvm_disassembler(architecture);
  return std::make_unique<X86Disassembler>(
      architecture.elf_machine == EM_386 ? Mode::kX86_32 : Mode::kX86_64, syntax);
}

}  // namespace bt::isa
