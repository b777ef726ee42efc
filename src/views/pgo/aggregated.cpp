// Counts of branches, and of the ranges between them, for the tools that name the code themselves.
#include "views/pgo/formats.h"

namespace bt::pgo {

using analysis::pgo::kOutside;

// B is a branch. F is a range that was entered from its own function, and f one that was entered
// from another, as after a return. Address 0 stands for everything outside the binary.
// BOLT adds a branch to the next instruction to the ranges that pass there, so its count is 0.
void write_bolt(const BinaryCounts& counts, TextBuffer& out) {
  const auto spelled = [](u64 address) { return address == kOutside ? 0 : address; };
  for (const auto& [jump, tally] : counts.jumps)
    out.print("B {:x} {:x} {} {}\n", spelled(jump.from), spelled(jump.to), tally.taken,
              tally.misses);
  std::map<std::tuple<char, u64, u64>, u64> ranges;
  for (const auto& [range, count] : counts.ranges) {
    const symbols::Symbol* function = counts.object->symbol_at(range.start);
    if (!function || function != counts.object->symbol_at(range.last)) continue;
    const char kind = function == counts.object->symbol_at(range.origin) ? 'F' : 'f';
    ranges[{kind, range.start, range.last}] += count;
  }
  for (const auto& [range, count] : ranges) {
    const auto [kind, start, last] = range;
    out.print("{} {:x} {:x} {}\n", kind, start, last, count);
  }
}

// The ranges, then the branches, each list after its length. Addresses count from the page where
// the code begins. To llvm-profgen the PLT is outside the binary, and everything outside is at 1.
void write_llvm_profgen(const BinaryCounts& counts, TextBuffer& out) {
  constexpr u64 kExternal = 1;

  const symbols::ElfFile& file = counts.file();
  const symbols::ElfSection* plt = file.section(".plt");
  const auto is_external = [&](u64 address) {
    return address == kOutside || (plt && address - plt->address < plt->size);
  };
  std::map<std::pair<u64, u64>, u64> ranges;
  std::map<std::pair<u64, u64>, u64> branches;
  for (const auto& [range, count] : counts.ranges)
    if (!is_external(range.start) && !is_external(range.last))
      ranges[{range.start, range.last}] += count;
  for (const auto& [jump, tally] : counts.jumps)
    if (tally.taken && !is_external(jump.to))
      branches[{is_external(jump.from) ? kExternal : jump.from, jump.to}] += tally.taken;
  const u64 base =
      std::ranges::find(file.segments(), true, &symbols::ElfSegment::executable)->address /
      kPageSize * kPageSize;
  for (const auto& [list, separator] : {std::pair(&ranges, "-"), {&branches, "->"}}) {
    out.decimal(list->size()) << '\n';
    for (const auto& [ends, count] : *list)
      out.print("{:x}{}{:x}:{}\n", ends.first - base, separator, ends.second - base, count);
  }
}

}  // namespace bt::pgo
