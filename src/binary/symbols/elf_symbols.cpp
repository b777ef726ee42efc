#include "binary/symbols/elf_symbols.h"

#include <elf.h>

#include <unordered_map>

#include "base/error.h"

namespace bt::symbols {
namespace {

Symbol::Binding binding_of(const ElfSymbol& symbol) {
  using enum Symbol::Binding;
  return symbol.binding == STB_WEAK ? kWeak : symbol.binding == STB_GLOBAL ? kGlobal : kLocal;
}

bool names_something(const ElfSymbol& symbol, const ElfSection& section) {
  if (symbol.name.empty() || !(section.flags & SHF_ALLOC)) return false;
  if (symbol.type != STT_NOTYPE)
    return symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC || symbol.type == STT_OBJECT;
  // Hidden labels are compilers' bookkeeping, and $x or $d mark code and data on Arm and RISC-V.
  if (symbol.visibility == STV_HIDDEN || symbol.visibility == STV_INTERNAL) return false;
  return symbol.name[0] != '$' && !symbol.name.starts_with(".L") &&
         ((section.flags & SHF_EXECINSTR) || section.name.find("data") != std::string_view::npos);
}

// A stub is recognised by the GOT slot that it jumps through, which works for the layouts of all
// linkers. Only x86's lazy stubs may have none: they push the number of their relocation.
class PltReader {
 public:
  PltReader(const ElfFile& file, SymbolTable& table) : file_(file), table_(table) {
    const auto imports = std::ranges::find(file.sections(), SHT_DYNSYM, &ElfSection::type);
    if (imports != file.sections().end()) imports_ = file.symbols(*imports);
    u64 total_size = 0;
    for (const ElfSection& section : file.sections()) {
      if (!(section.flags & SHF_ALLOC) || (section.type != SHT_RELA && section.type != SHT_REL))
        continue;
      total_size += section.stored.size();
      if (total_size > file.bytes().size()) break;  // they overlap
      const bool for_plt = section.name.ends_with("plt");
      for (const ElfRelocation& relocation : file.relocations(section)) {
        if (for_plt) lazy_slots_.push_back(relocation.offset);
        if (relocation.symbol || is_ifunc(relocation)) slots_[relocation.offset] = relocation;
      }
    }
  }

  void read(const ElfSection& section) {
    if (section.name == ".plt")  // the resolver's code, and any stub that has no name
      table_.add(
          {".plt", section.address, section.address + section.size, Symbol::Binding::kWeak, false});
    if (file_.machine() == EM_X86_64 || file_.machine() == EM_386) read_x86(section);
    if (file_.machine() == EM_AARCH64) read_aarch64(section);
    if (file_.machine() == EM_ARM) read_in_order(section, 20, 12);
    if (file_.machine() == EM_RISCV) read_in_order(section, 32, 16);
  }

 private:
  bool is_ifunc(const ElfRelocation& relocation) const {
    return relocation.type ==
           (file_.machine() == EM_AARCH64 ? R_AARCH64_IRELATIVE : R_X86_64_IRELATIVE);
  }

  std::string_view target_name(const ElfRelocation& relocation) {
    if (relocation.symbol)
      return relocation.symbol < imports_.size() ? imports_[relocation.symbol].name : "";
    if (!functions_) {
      functions_.emplace();
      for (const Symbol& symbol : table_.all()) functions_->add(symbol);
      functions_->finish();
    }
    const Symbol* resolver = functions_->find(relocation.addend);
    return resolver && resolver->start == static_cast<u64>(relocation.addend) ? resolver->name : "";
  }

  void add_stub(u64 address, u64 size, u64 slot) {
    const auto found = slots_.find(slot);
    const std::string_view name = found == slots_.end() ? "" : target_name(found->second);
    if (!name.empty())
      table_.add({table_.keep(std::string(name) + "@plt"), address, address + size,
                  Symbol::Binding::kGlobal});
  }

  void read_x86(const ElfSection& section) {
    constexpr std::string_view kEndBranch = "\xf3\x0f\x1e";
    const std::string_view code = as_text(section.stored);
    // Stubs that never bind lazily are a bare jump, padded to 8 bytes.
    const bool bare = code.size() >= 8 && code[0] == '\xff' && code[1] != '\x35' &&
                      code[1] != '\xb3' && code[6] != '\x68' && code.substr(6, 2) != "\xcc\xcc";
    const size_t size = section.entry_size == 8 || (section.entry_size != 16 && bare) ? 8 : 16;
    const ElfSection* got = file_.section(".got.plt");
    for (size_t start = 0; start + size <= code.size(); start += size) {
      size_t at = start + (code.substr(start).starts_with(kEndBranch) ? 4 : 0);
      if (code.substr(at, 2) == "\x41\xbb") at += 6;  // mold loads the number first
      if (code.substr(std::min(at, code.size())).starts_with('\xf2')) ++at;
      if (at + 6 > start + size) continue;
      const u64 stub = section.address + start;
      const i64 operand = load<i32>(&section.stored[at + 2]);
      if (code.substr(at, 2) == "\xff\x25") {
        add_stub(stub, size,
                 file_.machine() == EM_386 ? static_cast<u32>(operand)
                                           : section.address + at + 6 + operand);
      } else if (code.substr(at, 2) == "\xff\xa3" && got) {
        add_stub(stub, size, got->address + operand);
      } else if (code[at] == '\x68') {
        const u32 number = load<u32>(&section.stored[at + 1]) / (file_.is_64_bit() ? 1 : 8);
        if (number < lazy_slots_.size()) add_stub(stub, size, lazy_slots_[number]);
      }
    }
  }

  // adrp x16, PAGE; ldr x17, [x16, OFFSET]; add; br x17. It may start with a landing pad.
  void read_aarch64(const ElfSection& section) {
    constexpr u32 kLandingPad = 0xd503245f;
    constexpr u32 kJump = 0xd61f0220;
    const auto word = [&](size_t at) {
      return at + 4 <= section.stored.size() ? load<u32>(&section.stored[at]) : 0;
    };
    for (size_t at = 0; at < section.stored.size(); at += 4) {
      const u32 adrp = word(at);
      const u32 ldr = word(at + 4);
      if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211) continue;
      const i64 pages =
          static_cast<i32>(((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3)) << 11) >> 11;
      const u64 slot =
          ((section.address + at) & ~u64{0xfff}) + pages * 4096 + (ldr >> 10 & 0xfff) * 8;
      const size_t start = at >= 4 && word(at - 4) == kLandingPad ? at - 4 : at;
      add_stub(section.address + start, at - start + (word(at + 12) == kJump ? 16 : 20), slot);
    }
  }

  void read_in_order(const ElfSection& section, u64 header_size, u64 stub_size) {
    if (section.size != header_size + stub_size * lazy_slots_.size()) return;
    for (size_t i = 0; i < lazy_slots_.size(); ++i)
      add_stub(section.address + header_size + i * stub_size, stub_size, lazy_slots_[i]);
  }

  const ElfFile& file_;
  SymbolTable& table_;
  std::vector<ElfSymbol> imports_;
  std::unordered_map<u64, ElfRelocation> slots_;
  std::vector<u64> lazy_slots_;
  std::optional<SymbolTable> functions_;
};

}  // namespace

void add_elf_symbols(const ElfFile& file, SymbolTable& table) {
  for (const u32 type : {SHT_SYMTAB, SHT_DYNSYM}) {
    const auto list = std::ranges::find(file.sections(), type, &ElfSection::type);
    if (list == file.sections().end()) continue;
    const std::vector<ElfSymbol> symbols = file.symbols(*list);
    table.reserve(symbols.size() + symbols.size() / 8);  // with room for the other lists
    for (const ElfSymbol& symbol : symbols) {
      if (symbol.section == SHN_UNDEF || symbol.section >= file.sections().size()) continue;
      const ElfSection& section = file.sections()[symbol.section];
      if (!names_something(symbol, section)) continue;
      const bool thumb = file.machine() == EM_ARM && symbol.type == STT_FUNC;
      const u64 start = thumb ? symbol.value & ~u64{1} : symbol.value;
      const u64 end = symbol.size ? start + symbol.size : section.address + section.size;
      if (start < end)
        table.add({symbol.name, start, end, binding_of(symbol), symbol.size != 0,
                   symbol.type != STT_NOTYPE});
    }
  }
}

void add_plt_symbols(const ElfFile& file, SymbolTable& table) {
  std::optional<PltReader> reader;
  for (const std::string_view name : {".plt", ".plt.sec", ".plt.got", ".iplt"}) {
    if (!file.has(name)) continue;
    if (!reader) reader.emplace(file, table);
    reader->read(*file.section(name));
  }
}

}  // namespace bt::symbols
