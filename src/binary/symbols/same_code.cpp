#include "binary/symbols/same_code.h"

#include <absl/container/flat_hash_map.h>
#include <elf.h>

namespace bt::symbols {
namespace {

constexpr size_t kFunctionsCompared = 1024;
constexpr size_t kMostSectionsCompared = 64;

bool sections_agree(const ElfFile& one, const ElfFile& other) {
  size_t compared = 0;
  for (const ElfSection& own : one.sections()) {
    if (!(own.flags & SHF_EXECINSTR)) continue;
    if (++compared > kMostSectionsCompared) break;
    const ElfSection* theirs = one.section(own.name) == &own ? other.section(own.name) : nullptr;
    if (!theirs) continue;
    if (own.address != theirs->address || own.size != theirs->size) return false;
    if (!own.stored.empty() && !theirs->stored.empty() &&
        as_text(own.stored) != as_text(theirs->stored))
      return false;
  }
  return true;
}

bool is_function(const ElfSymbol& symbol) {
  return symbol.type == STT_FUNC && symbol.section != SHN_UNDEF;
}

bool functions_agree(const ElfFile& one, const ElfFile& other) {
  if (!one.has(".symtab") || !other.has(".symtab")) return true;
  struct Probe {
    u64 address;
    bool is_listed = false;
    bool is_there = false;  // one of that name, as local functions share theirs
  };
  std::vector<ElfSymbol> own = one.symbols(*one.section(".symtab"));
  std::erase_if(own, std::not_fn(is_function));
  absl::flat_hash_map<std::string_view, Probe> probes;
  for (size_t i = 0; i < own.size(); i += own.size() / kFunctionsCompared + 1)
    probes.try_emplace(own[i].name, Probe{own[i].value});
  for (const ElfSymbol& symbol : other.symbols(*other.section(".symtab"))) {
    const auto probe = is_function(symbol) ? probes.find(symbol.name) : probes.end();
    if (probe == probes.end()) continue;
    probe->second.is_listed = true;
    probe->second.is_there |= probe->second.address == symbol.value;
  }
  return std::ranges::all_of(
      probes, [](const auto& probe) { return probe.second.is_there || !probe.second.is_listed; });
}

}  // namespace

bool have_same_code(const ElfFile& one, const ElfFile& other) {
  if (&one == &other || (one.path().starts_with('/') && one.path() == other.path() &&
                         one.bytes().size() == other.bytes().size()))
    return true;
  return sections_agree(one, other) &&
         ((one.has_code() && other.has_code()) || functions_agree(one, other));
}

}  // namespace bt::symbols
