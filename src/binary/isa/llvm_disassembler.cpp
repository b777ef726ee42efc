// LLVM's C interface is stable, so any installed version will do. It gives only text, with branch
// targets as distances; the transfers are read from that text.
#include <dlfcn.h>
#include <elf.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "binary/isa/disassembler.h"

namespace bt::isa {
namespace {

constexpr int kNewestVersion = 30;
constexpr int kOldestVersion = 11;

struct Target {
  u16 elf_machine;
  const char* name;        // LLVM's
  const char* triples[4];  // 32-bit little, 32-bit big, 64-bit little, 64-bit big
  const char* cpu;
  const char* features;
  u8 alignment;
  // Mnemonics of direct branches, between blanks. A final * stands for any ending.
  std::string_view calls;
  std::string_view jumps;
  std::string_view conditionals;
};

constexpr Target kTargets[] = {
    {EM_AARCH64,
     "AArch64",
     {nullptr, nullptr, "aarch64", "aarch64_be"},
     "",
     "+all",
     4,
     "bl",
     "b",
     "b.* bc.* cbz cbnz tbz tbnz"},
    {EM_RISCV,
     "RISCV",
     {"riscv32", nullptr, "riscv64", nullptr},
     "",
     "+m,+a,+f,+d,+c,+v,+zba,+zbb,+zbs",
     2,
     "jal",
     "j",
     "beq* bne* blt* bge* ble* bgt*"},
    {EM_PPC64,
     "PowerPC",
     {nullptr, nullptr, "powerpc64le", "powerpc64"},
     "pwr10",
     "",
     4,
     "bl",
     "b",
     "bt bt+ bt- bf bf+ bf- bc bdnz* bdz* beq* bne* blt* bgt* ble* bge*"},
    {EM_S390,
     "SystemZ",
     {nullptr, nullptr, nullptr, "s390x"},
     "z15",
     "",
     2,
     "brasl bras",
     "j jg",
     "j* brc* brx* cij* cgij* clij* clgij* crj* cgrj* clrj* clgrj*"},
};

bool is_among(std::string_view mnemonic, std::string_view patterns) {
  return std::ranges::any_of(split(patterns, " "), [&](std::string_view pattern) {
    return pattern.ends_with('*') ? mnemonic.starts_with(pattern.substr(0, pattern.size() - 1))
                                  : mnemonic == pattern;
  });
}

void* open_library() {
  for (int version = kNewestVersion; version >= kOldestVersion; --version)
    for (const std::string& name :
         {fmt::format("libLLVM.so.{}.1", version), fmt::format("libLLVM-{}.so.1", version),
          fmt::format("libLLVM-{}.so", version)})
      if (void* library = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL)) return library;
  return dlopen("libLLVM.so", RTLD_LAZY | RTLD_LOCAL);
}

template <class Signature>
Signature* llvm_function(const std::string& name) {
  static void* const library = open_library();
  if (!library)
    fail(
        "code that is not for x86 needs libLLVM to be disassembled; install libllvm19, and use a "
        "Backtrail that is not linked statically");
  void* function = dlsym(library, name.c_str());
  if (!function) fail("the installed libLLVM lacks {}", name);
  return reinterpret_cast<Signature*>(function);
}

class LlvmDisassembler final : public Disassembler {
 public:
  LlvmDisassembler(const Target& target, const std::string& triple) : target_(target) {
    for (const char* part : {"TargetInfo", "TargetMC", "Disassembler"})
      llvm_function<void()>(fmt::format("LLVMInitialize{}{}", target.name, part))();
    context_ =
        llvm_function<void*(const char*, const char*, const char*, void*, int, void*, void*)>(
            "LLVMCreateDisasmCPUFeatures")(triple.c_str(), target.cpu, target.features, nullptr, 0,
                                           nullptr, nullptr);
    if (!context_) fail("the installed libLLVM cannot disassemble {}", triple);
  }
  LlvmDisassembler(const LlvmDisassembler&) = delete;
  ~LlvmDisassembler() override { dispose_(context_); }

  Disassembled read(Bytes code, u64 address) override {
    char text[256];
    // Some versions print a target as an address. At address 0, that is its distance too.
    const size_t length = read_(context_, code.data(), code.size(), 0, text, sizeof text);
    if (length == 0) return {{.length = target_.alignment}, address, 0, "(bad)"};
    Disassembled out{{.length = static_cast<u8>(length)}, address, 0, std::string(trim(text))};
    std::ranges::replace(out.text, '\t', ' ');
    out.text = printable(out.text);
    find_target(out);
    return out;
  }

 private:
  void find_target(Disassembled& out) const {
    const std::string_view text = out.text;
    const std::string_view mnemonic = text.substr(0, text.find(' '));
    const Transfer transfer = is_among(mnemonic, target_.calls)          ? Transfer::kCall
                              : is_among(mnemonic, target_.jumps)        ? Transfer::kJump
                              : is_among(mnemonic, target_.conditionals) ? Transfer::kConditional
                                                                         : Transfer::kNone;
    // PowerPC's branches through a register have the mnemonics of direct ones, and an ending.
    const bool is_indirect =
        target_.elf_machine == EM_PPC64 &&
        (mnemonic.find("lr") != mnemonic.npos || mnemonic.find("ctr") != mnemonic.npos);
    if (transfer == Transfer::kNone || is_indirect) return;
    const size_t start = text.rfind(' ') + 1;
    std::string_view last = text.substr(start);
    last.remove_prefix(std::min(last.find_first_not_of("#.+"), last.size()));
    const bool is_negative = last.starts_with('-');
    const bool is_hex = last.substr(is_negative).starts_with("0x");
    const std::optional<u64> number = parse_unsigned(last.substr(is_negative), is_hex ? 16 : 10);
    if (!number) return;
    out.transfer = transfer;
    out.target = out.address + (is_negative ? -*number : *number);
    out.text = fmt::format("{}{:#x}", text.substr(0, start), out.target);
  }

  const Target& target_;
  void* context_ = nullptr;
  size_t (*const read_)(void*, const u8*, u64, u64, char*, size_t) =
      llvm_function<size_t(void*, const u8*, u64, u64, char*, size_t)>("LLVMDisasmInstruction");
  void (*const dispose_)(void*) = llvm_function<void(void*)>("LLVMDisasmDispose");
};

}  // namespace

std::unique_ptr<Disassembler> make_llvm_disassembler(const Architecture& architecture) {
  const Target* target =
      std::ranges::find(kTargets, architecture.elf_machine, &Target::elf_machine);
  const char* triple =
      target == std::end(kTargets)
          ? nullptr
          : target->triples[2 * architecture.is_64_bit + architecture.is_big_endian];
  if (!triple)
    fail("ELF machine {} cannot be disassembled: only x86, AArch64, RISC-V, PowerPC 64 and s390x",
         architecture.elf_machine);
  return std::make_unique<LlvmDisassembler>(*target, std::string(triple) + "-linux-gnu");
}

}  // namespace bt::isa
