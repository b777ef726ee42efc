#include "views/script/hardware_fields.h"

#include <elf.h>
#include <fmt/format.h>

#include <bit>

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

// The layout is that of union perf_mem_data_src in include/uapi/linux/perf_event.h. In most of its
// fields the lowest bit means "not available".
namespace {

constexpr const char* kNotAvailable = "N/A";

u64 bits(u64 word, int first, int count) { return word >> first & ((u64{1} << count) - 1); }

std::string either_of(u64 mask, std::initializer_list<std::string_view> names) {
  std::string text;
  for (const std::string_view name : names)
    if (std::exchange(mask, mask >> 1) & 1) text.append(text.empty() ? "" : " or ").append(name);
  return text;
}

std::string operation(u64 word) {
  constexpr const char* kNames[] = {kNotAvailable, "LOAD", "STORE", "PFETCH", "EXEC", "No"};
  return kNames[std::countr_zero(bits(word, 0, 5) | 1 << 5)];
}

std::string level(u64 word) {
  constexpr std::string_view kLevels[] = {
      "",     "L1",       "L2",  "L3",  "L4",        "L2 MHB",  "Memory-side Cache",
      "L0",   "Uncached", "CXL", "I/O", "Any cache", "LFB/MAB", "RAM",
      "PMEM", ""};
  constexpr std::string_view kHops[] = {
      "", "core, same node ", "node, same socket ", "socket, same board ", "board ", "", "", ""};
  const u64 mask = bits(word, 5, 14);
  const char* outcome = mask & 2 ? "hit" : mask & 4 ? "miss" : kNotAvailable;
  if (const std::string_view name = kLevels[bits(word, 33, 4)]; !name.empty())
    return fmt::format("{}{}{} {}", bits(word, 37, 1) ? "Remote " : "", kHops[bits(word, 43, 3)],
                       name, outcome);
  const std::string names =
      either_of(mask >> 3, {"L1", "LFB/MAB", "L2", "L3", "Local RAM", "Remote RAM (1 hop)",
                            "Remote RAM (2 hops)", "Remote Cache (1 hop)", "Remote Cache (2 hops)",
                            "I/O", "Uncached"});
  return (mask & 1) || names.empty() ? kNotAvailable : names + " " + outcome;
}

std::string snoop(u64 word) {
  const std::string names =
      either_of(bits(word, 19, 5) | bits(word, 38, 2) << 5,
                {kNotAvailable, "None", "Hit", "Miss", "HitM", "Fwd", "Peer"});
  return names.empty() ? kNotAvailable : names;
}

std::string translation(u64 word) {
  const u64 mask = bits(word, 26, 7);
  const std::string names =
      either_of(mask & ~u64{6}, {kNotAvailable, "", "", "L1", "L2", "Walker", "Fault"});
  return (names.empty() ? kNotAvailable : names) + (mask & 2 ? " hit" : "") +
         (mask & 4 ? " miss" : "");
}

std::string lock(u64 word) {
  return bits(word, 24, 1) ? kNotAvailable : bits(word, 25, 1) ? "Yes" : "No";
}

std::string blocking(u64 word) {
  const u64 mask = bits(word, 40, 3);
  if (mask == 0 || (mask & 1)) return " N/A";
  return std::string(mask & 2 ? " Data" : "") + (mask & 4 ? " Addr" : "");
}

}  // namespace

std::string describe_data_source(u64 word) {
  return fmt::format("|OP {}|LVL {}|SNP {}|TLB {}|LCK {}|BLK {}", operation(word), level(word),
                     snoop(word), translation(word), lock(word), blocking(word));
}

}  // namespace bt::script
