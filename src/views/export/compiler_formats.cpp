// Counts of branches, and of the ranges between them, for the tools that optimize one binary.
#include <map>

#include "analysis/branches/straight_runs.h"
#include "base/error.h"
#include "binary/symbols/elf_symbols.h"
#include "views/export/formats.h"

namespace bt::exports {
namespace {

using symbols::ElfFile;

constexpr u64 kOutside = UINT64_MAX;

// Only its name identifies a binary that was recorded without a build id.
bool is_recorded_as(const ElfFile& binary, const symbols::Object& object) {
  const BuildId recorded = build_id_of(object);
  if (!recorded.empty()) return recorded.matches(binary.build_id());
  return base_name(object.identity().path) == base_name(binary.path());
}

[[noreturn]] void refuse(const profile::Profile& profile, const ElfFile& binary) {
  const auto spelled = [](const BuildId& id) { return id.empty() ? "none" : id.hex(); };
  for (const symbols::Object* object : profile.objects)
    if (base_name(object->identity().path) == base_name(binary.path()) &&
        !is_recorded_as(binary, *object))
      fail("{} is not the build that was recorded: its build id is {}, not {}", binary.path(),
           spelled(binary.build_id()), spelled(build_id_of(*object)));
  fail("no recorded branch is in {} (build id {})", binary.path(), spelled(binary.build_id()));
}

// For each location, its address in the binary, or kOutside. The file that was named decides, so
// it need not be where it was recorded.
std::vector<u64> addresses_in(const ElfFile& binary, const profile::Profile& profile) {
  absl::flat_hash_map<const symbols::Object*, bool> is_binary;
  std::vector<u64> addresses;
  for (const profile::Location& location : profile.locations) {
    const auto [known, is_new] = is_binary.try_emplace(location.object);
    if (is_new) known->second = location.object && is_recorded_as(binary, *location.object);
    u64& address = addresses.emplace_back(kOutside);
    for (const symbols::ElfSegment& segment : binary.segments())
      if (known->second && segment.executable &&
          location.offset - segment.offset < segment.file_size)
        address = segment.address + (location.offset - segment.offset);
  }
  if (std::ranges::all_of(profile.transfers, [&](const auto& counted) {
        const profile::Edge& edge = profile.edges[counted.first.edge];
        return addresses[edge.from] == kOutside && addresses[edge.to] == kOutside;
      }))
    refuse(profile, binary);
  return addresses;
}

}  // namespace

// B is a branch. F is a range that was entered from its own function, and f one that was entered
// from another, as after a return. Address 0 stands for everything outside the binary.
void write_bolt(const profile::Profile& profile, const ElfFile& binary, WholeFile& file) {
  const std::vector<u64> addresses = addresses_in(binary, profile);
  symbols::SymbolTable functions;
  add_elf_symbols(binary, functions);
  add_plt_symbols(binary, functions);
  functions.finish();
  const auto function_at = [&](u32 location) {
    return addresses[location] == kOutside ? nullptr : functions.find(addresses[location]);
  };
  const auto address_of = [&](u32 location) {
    return addresses[location] == kOutside ? 0 : addresses[location];
  };

  std::map<std::tuple<char, u64, u64>, profile::BranchTally> rows;
  for (const auto& [transfer, count] : profile.transfers) {
    const auto [from, to] = profile.edges[transfer.edge];
    if (address_of(from) || address_of(to))
      rows[{'B', address_of(from), address_of(to)}] +=
          profile::BranchTally::of(transfer.flags(), count);
    if (!transfer.follows_run()) continue;
    const auto [origin, start] = profile.edges[transfer.previous_edge];
    const symbols::Symbol* function = function_at(start);
    if (function && function == function_at(from))
      rows[{function == function_at(origin) ? 'F' : 'f', addresses[start], addresses[from]}]
          .executions += count;
  }
  // BOLT adds a branch to the next instruction to the ranges that pass there, so its count is 0.
  for (const auto& [way, count] : profile.misses)
    if (const auto [from, to] = profile.edges[way.edge]; address_of(from) || address_of(to))
      rows[{'B', address_of(from), address_of(to)}].mispredicted += count;
  TextBuffer out;
  for (const auto& [key, tally] : rows) {
    const auto [kind, from, to] = key;
    out.print("{} {:x} {:x} {}", kind, from, to, tally.executions);
    if (kind == 'B') (out << ' ').decimal(tally.mispredicted);
    out << '\n';
  }
  file.drain(out);
}

// The ranges, then the branches, each list after its length. Addresses count from the page where
// the code begins. To llvm-profgen the PLT is outside the binary, and everything outside is at 1.
void write_llvm_profgen(const profile::Profile& profile, const ElfFile& binary, WholeFile& file) {
  constexpr u64 kExternal = 1;

  std::vector<u64> addresses = addresses_in(binary, profile);
  const symbols::ElfSection* plt = binary.section(".plt");
  for (u64& address : addresses)
    if (address == kOutside || (plt && address - plt->address < plt->size)) address = kExternal;

  analysis::StraightRuns runs(profile);
  std::map<std::pair<u64, u64>, u64> ranges;
  std::map<std::pair<u64, u64>, u64> branches;
  for (const auto& [transfer, count] : profile.transfers) {
    const auto [from, to] = profile.edges[transfer.edge];
    if (addresses[to] != kExternal) branches[{addresses[from], addresses[to]}] += count;
    if (!transfer.follows_run()) continue;
    const u32 start = profile.edges[transfer.previous_edge].to;
    if (addresses[start] != kExternal && addresses[from] != kExternal && runs.connects(start, from))
      ranges[{addresses[start], addresses[from]}] += count;
  }
  const u64 base =
      std::ranges::find(binary.segments(), true, &symbols::ElfSegment::executable)->address /
      kPageSize * kPageSize;
  TextBuffer out;
  for (const auto& [list, separator] : {std::pair(&ranges, "-"), {&branches, "->"}}) {
    out.decimal(list->size()) << '\n';
    for (const auto& [ends, count] : *list)
      out.print("{:x}{}{:x}:{}\n", ends.first - base, separator, ends.second - base, count);
  }
  file.drain(out);
}

}  // namespace bt::exports
