#include "analysis/pgo/executed_code.h"

#include <absl/container/flat_hash_set.h>

#include "analysis/branches/straight_runs.h"
#include "base/error.h"

namespace bt::analysis::pgo {

namespace dwarf = symbols::dwarf;

ExecutedCode::ExecutedCode(const BinaryCounts& counts) : counts_(counts) {
  for (const auto& [range, count] : counts.ranges) {
    levels_[range.start] += count;
    levels_[range.last + 1] -= count;
  }
  u64 level = 0;
  for (auto& [address, change] : levels_) change = level += change;
}

u64 ExecutedCode::count_at(u64 address) const {
  const auto next = levels_.upper_bound(address);
  return next == levels_.begin() ? 0 : std::prev(next)->second;
}

void ExecutedCode::append(u64 start, u64 end, std::vector<CountedInstruction>& code) const {
  if (!can_decode(counts_.object))
    fail("{} is not for x86; --format bolt and llvm-profgen serve other machines", counts_.name);
  for (u64 address = start; address < end;) {
    const auto instruction = instruction_at(*counts_.object, address);
    if (!instruction) return;
    code.push_back({*instruction, address, count_at(address)});
    address += instruction->length;
  }
}

std::vector<CountedFunction> ExecutedCode::functions() const {
  const symbols::Object& object = *counts_.object;
  std::vector<CountedFunction> functions;
  absl::flat_hash_set<std::pair<const dwarf::Unit*, u64>> seen;
  u64 bytes_left = counts_.file().bytes().size();
  std::vector<dwarf::SourceFrame> frames;
  for (const auto& [address, level] : levels_) {
    if (level == 0) continue;
    object.frames_at(address, frames);
    const dwarf::DieRef entry = frames.empty() ? dwarf::DieRef() : frames.back().entry;
    if (!entry || !seen.insert({entry.unit, entry.offset}).second) continue;
    CountedFunction& function = functions.emplace_back(entry);
    dwarf::Die(entry).for_each_range([&](u64 start, u64 end) {
      if (end - start > bytes_left)
        fail("the debug information of {} is damaged: its functions overlap", counts_.name);
      bytes_left -= end - start;
      append(start, end, function.code);
    });
  }
  if (const std::string problem = object.debug_info_problem(); !problem.empty())
    fail("{}: {}", counts_.name, problem);
  if (functions.empty())
    fail("{} has no debug information for the code that ran; build it with -g", counts_.name);
  return functions;
}

u64 entry_address(dwarf::DieRef function) {
  u64 first = kOutside;
  dwarf::Die(function).for_each_range([&](u64 start, u64) {
    if (first == kOutside) first = start;
  });
  return first;
}

}  // namespace bt::analysis::pgo
