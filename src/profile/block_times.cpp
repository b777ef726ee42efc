#include "profile/block_times.h"

#include <map>

namespace bt::profile {

BlockTimes::BlockTimes(std::span<const Location> locations,
                       std::span<const TimedInstruction> efforts)
    : locations_(locations) {
  for (const TimedInstruction& timed : efforts)
    code_[locations[timed.location].object].push_back(
        {locations[timed.location].offset, timed.effort});
  for (auto& [object, instructions] : code_) {
    std::ranges::sort(instructions, {}, [](const Instruction& instruction) {
      return std::pair(instruction.offset, instruction.effort.cycles);
    });
    std::vector<Instruction> merged;
    for (const Instruction& instruction : instructions) {
      if (merged.empty() || merged.back().offset != instruction.offset)
        merged.push_back({instruction.offset});
      merged.back().effort += instruction.effort;
    }
    instructions = std::move(merged);
  }
}

std::span<const BlockTimes::Instruction> BlockTimes::between(u32 first_location,
                                                             u32 last_location) const {
  const Location& first = locations_[first_location];
  const Location& last = locations_[last_location];
  const auto code = code_.find(first.object);
  if (code == code_.end() || first.object != last.object || first.offset > last.offset) return {};
  return {std::ranges::lower_bound(code->second, first.offset, {}, &Instruction::offset),
          std::ranges::upper_bound(code->second, last.offset, {}, &Instruction::offset)};
}

Effort BlockTimes::effort_of(std::span<const Block> blocks) const {
  Effort sum;
  // In an order that does not depend on timing, as sums of fractions do on theirs.
  std::map<std::pair<u64, double>, std::pair<const Effort*, u64>> charged;
  const auto charge = [&](std::span<const Instruction> instructions, u64 count) {
    for (const auto& [offset, effort] : instructions) {
      auto& [whole, executions] = charged[{offset, effort.cycles}];
      whole = &effort;
      executions += count;
    }
  };
  for (const Block& block : blocks) {
    const std::span<const Instruction> own = between(block.start, block.end);
    if (own.empty()) continue;
    sum.executions += block.count;
    sum.instructions += block.count * own.size();
    charge(own.subspan(1), block.count);
    charge(between(block.next, block.next), block.count);
  }
  for (const auto& [key, part] : charged) {
    const auto& [whole, executions] = part;
    const double share = std::min(ratio(executions, whole->executions).value_or(0), 1.0);
    sum += {0, 0, whole->cycles * share, whole->variance * share * share, whole->step * share};
  }
  return sum;
}

}  // namespace bt::profile
