// A line for each edge: its two ends as "1 FUNCTION OFFSET", its mispredictions, and its count.
#include <elf.h>

#include "analysis/pgo/bolt_edges.h"
#include "base/error.h"
#include "base/text.h"
#include "views/pgo/formats.h"

namespace bt::pgo {
namespace {

// BOLT's names for the functions of a file. It numbers the local symbols of each name by address.
class BoltNames {
 public:
  explicit BoltNames(const BinaryCounts& counts) : object_(*counts.object) {
    const symbols::ElfFile& file = counts.file();
    if (!file.has(".symtab")) fail("{} is stripped, and BOLT needs its symbols", counts.name);
    std::vector<symbols::ElfSymbol> symbols = file.symbols(*file.section(".symtab"));
    std::erase_if(symbols, [&](const symbols::ElfSymbol& symbol) {
      return symbol.value == 0 || symbol.name.empty() || symbol.section == SHN_UNDEF;
    });
    std::ranges::stable_sort(symbols, {}, [](const symbols::ElfSymbol& symbol) {
      return std::pair(symbol.value, symbol.type != STT_FUNC);
    });
    absl::flat_hash_map<std::string_view, u32> locals;
    for (const symbols::ElfSymbol& symbol : symbols)
      names_.try_emplace(symbol.value, symbol.name,
                         symbol.binding == STB_LOCAL ? ++locals[symbol.name] : 0);
  }

  // False, with nothing but a placeholder, for an address in no function.
  bool write(u64 address, TextBuffer& out) const {
    constexpr std::string_view kStub = "@plt";
    const symbols::Symbol* function = object_.symbol_at(address);
    const auto named = function ? names_.find(function->start) : names_.end();
    if (function && function->name.ends_with(kStub)) {
      write_name(function->name.substr(0, function->name.size() - kStub.size()), out << "1 ");
      out << "@PLT";
    } else if (named != names_.end()) {
      write_name(named->second.first, out << "1 ");
      if (named->second.second) (out << '/').decimal(named->second.second);
    } else {
      out << "0 [unknown] 0 ";
      return false;
    }
    out.print(" {:x} ", address - function->start);
    return true;
  }

 private:
  static void write_name(std::string_view name, TextBuffer& out) {
    for (const char c : printable(name)) (c == ' ' || c == '\\' ? out << '\\' : out) << c;
  }

  const symbols::Object& object_;
  absl::flat_hash_map<u64, std::pair<std::string_view, u32>> names_;  // by address
};

}  // namespace

void write_fdata(const BinaryCounts& counts, TextBuffer& out) {
  if (counts.file().has(".note.bolt_info"))
    fail(
        "{} was written by BOLT, which takes a profile of its input; record that, or build with "
        "-enable-bat and use --format bolt",
        counts.name);
  const BoltNames names(counts);
  for (const auto& [jump, tally] : analysis::pgo::count_bolt_edges(counts)) {
    const size_t start = out.size();
    const bool knows_source = names.write(jump.from, out);
    const bool knows_target = names.write(jump.to, out);
    out.print("{} {}\n", tally.misses, tally.taken);
    if (!knows_source && !knows_target) out.truncate(start);
  }
}

}  // namespace bt::pgo
