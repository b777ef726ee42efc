#include "profile/collect/return_address.h"

#include <elf.h>

#include "binary/symbols/object.h"
#include "replay/unwind/object_rules.h"

namespace bt::profile {
namespace {

constexpr size_t kLongestCall = 7;  // without prefixes

// The size of FF /2, an indirect call, from its operand bytes; 0 for another instruction.
size_t indirect_call_size(u8 modrm, u8 sib) {
  if ((modrm >> 3 & 7) != 2) return 0;
  const int mode = modrm >> 6;
  if (mode == 3) return 2;
  const bool has_sib = (modrm & 7) == 4;
  const bool has_long_offset = mode == 2 || (mode == 0 && ((has_sib ? sib : modrm) & 7) == 5);
  return 2 + has_sib + (has_long_offset ? 4 : mode);
}

// `code` starts kLongestCall bytes before the address.
bool follows_x86_call(Bytes code) {
  if (code[kLongestCall - 5] == 0xe8) return true;
  for (size_t size = 2; size <= kLongestCall; ++size) {
    const size_t at = kLongestCall - size;
    if (code[at] == 0xff && indirect_call_size(code[at + 1], size > 2 ? code[at + 2] : 0) == size)
      return true;
  }
  return false;
}

bool follows_aarch64_call(Bytes code) {
  const u32 before = bt::load<u32>(&code[kLongestCall - 4]);
  return before >> 26 == 0x25 || (before & 0xfefff000) == 0xd63f0000;
}

}  // namespace

ReturnAddress judge_return_address(const process::Mapping* mapping, u64 address) {
  if (!mapping || !mapping->executable) return ReturnAddress::kImpossible;
  const symbols::Object& object = *mapping->object;
  if (object.identity().kind != symbols::ObjectIdentity::Kind::kFile || !object.files().binary)
    return ReturnAddress::kPlausible;
  const u16 machine = object.files().binary->machine();
  const u64 after = object.address_of(mapping->offset_of(address) - 1) + 1;
  const Bytes code = object.code_at(after - kLongestCall);
  if (code.size() < kLongestCall || (machine != EM_X86_64 && machine != EM_AARCH64) ||
      (machine == EM_X86_64 ? follows_x86_call(code) : follows_aarch64_call(code)))
    return ReturnAddress::kPlausible;
  if (unwind::is_signal_return(machine, code.subspan(kLongestCall)))
    return ReturnAddress::kSignalReturn;
  const symbols::Symbol* symbol = object.symbol_at(after);
  return symbol && symbol->start == after ? ReturnAddress::kImpossible
                                          : ReturnAddress::kWithoutCall;
}

}  // namespace bt::profile
