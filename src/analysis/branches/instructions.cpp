#include "analysis/branches/instructions.h"

#include <elf.h>

namespace bt::analysis {

bool can_decode(const symbols::Object* object) {
  const symbols::ElfFile* binary = object ? object->files().binary : nullptr;
  return binary && (binary->machine() == EM_X86_64 || binary->machine() == EM_386);
}

std::optional<isa::Instruction> instruction_at(const symbols::Object& object, u64 address) {
  const bool is_32_bit = object.files().binary->machine() == EM_386;
  return isa::decode(object.code_at(address), address,
                     is_32_bit ? isa::Mode::kX86_32 : isa::Mode::kX86_64);
}

}  // namespace bt::analysis
