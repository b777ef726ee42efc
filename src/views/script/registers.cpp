#include "views/script/registers.h"

#include <elf.h>

#include "base/text.h"

namespace bt::script {
namespace {

// In the order of each architecture's asm/perf_regs.h.
std::string_view register_names(u16 machine) {
  switch (machine) {
    case EM_386:
    case EM_X86_64:
      return "AX BX CX DX SI DI BP SP IP FLAGS CS SS DS ES FS GS R8 R9 R10 R11 R12 R13 R14 R15";
    case EM_AARCH64:
      return "x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 x18 x19 x20 x21 x22 "
             "x23 x24 x25 x26 x27 x28 x29 lr sp pc";
    case EM_ARM:
      return "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 fp ip sp lr pc";
    case EM_RISCV:
      return "pc ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 "
             "s11 t3 t4 t5 t6";
    default:
      return "";
  }
}

}  // namespace

RegisterPrinter::RegisterPrinter(u16 machine) {
  for (const std::string_view name : split(register_names(machine), " ")) names_.emplace_back(name);
  constexpr size_t kFirstVectorHalf = 32;
  const bool is_x86 = machine == EM_386 || machine == EM_X86_64;
  for (size_t number = names_.size(); number < 64; ++number)
    names_.push_back(is_x86 && number >= kFirstVectorHalf
                         ? fmt::format("XMM{}", (number - kFirstVectorHalf) / 2)
                         : fmt::format("#{}", number));
}

void RegisterPrinter::print(const perfdata::Registers& registers, TextBuffer& out) const {
  if (registers.abi == 0) return;
  (out << " ABI:").decimal(registers.abi) << ' ';
  size_t position = 0;
  for (u64 mask = registers.mask; mask != 0; mask &= mask - 1)
    (out.padded(names_[std::countr_zero(mask)], 5) << ":0x").hex(registers.values[position++])
        << ' ';
}

}  // namespace bt::script
