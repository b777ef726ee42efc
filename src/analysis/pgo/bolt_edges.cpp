#include "analysis/pgo/bolt_edges.h"

#include <absl/container/flat_hash_set.h>

#include "analysis/branches/straight_runs.h"
#include "analysis/pgo/executed_code.h"

namespace bt::analysis::pgo {
namespace {

using isa::Transfer;
using Edges = std::map<BinaryCounts::Jump, BinaryCounts::Tally>;

// 90 or 0f 1f, after the prefixes that assemblers pad with.
bool is_padding(Bytes code) {
  while (code.size() > 2 && (code[0] == 0x66 || code[0] == 0x2e)) code = code.subspan(1);
  return !code.empty() &&
         (code[0] == 0x90 || (code.size() > 1 && code[0] == 0x0f && code[1] == 0x1f));
}

class FallCounter {
 public:
  FallCounter(const BinaryCounts& counts, Edges& edges)
      : counts_(counts), code_(counts), edges_(edges) {
    for (const auto& [range, count] : counts.ranges) {
      ends_[range.last] += count;
      // A return comes to the next instruction, and BOLT takes that for a fall from the call.
      if (const auto from = instruction_at(*counts.object, range.origin);
          range.origin == kOutside || (from && from->transfer == Transfer::kReturn))
        returns_[range.start] += count;
    }
  }

  void add(const symbols::Symbol& function) {
    std::vector<CountedInstruction> code;
    code_.append(function.start, function.end, code);
    const absl::flat_hash_set<u64> labels = labels_in(code);
    const CountedInstruction* last = nullptr;  // that is no padding
    u64 falls = 0;
    bool ends_block = false;
    for (const CountedInstruction& instruction : code) {
      const bool is_label = labels.contains(instruction.address);
      const bool pads = is_padding(counts_.object->code_at(instruction.address));
      // To BOLT a jump right after a conditional one is the second way out of the same block.
      const bool is_second_way = ends_block && !is_label && instruction.transfer == Transfer::kJump;
      if (last && falls && (is_label || (ends_block && !pads && !is_second_way)))
        edges_[{last->address, instruction.address}].taken += falls;
      if (pads && is_label) last = nullptr;
      if (pads) continue;
      last = &instruction;
      ends_block = instruction.transfer == Transfer::kConditional;
      falls = instruction.is_call() ? count_in(returns_, instruction.address + instruction.length)
                                    : instruction.count - count_in(ends_, instruction.address);
    }
  }

 private:
  static u64 count_in(const absl::flat_hash_map<u64, u64>& counts, u64 address) {
    const auto found = counts.find(address);
    return found == counts.end() ? 0 : found->second;
  }

  absl::flat_hash_set<u64> labels_in(std::span<const CountedInstruction> code) const {
    absl::flat_hash_set<u64> labels;
    for (const CountedInstruction& instruction : code) {
      if (instruction.is_direct()) labels.insert(instruction.target);
      if (instruction.transfer != Transfer::kIndirectJump) continue;
      for (const auto& [jump, tally] : counts_.jumps_from(instruction.address))
        labels.insert(jump.to);
    }
    return labels;
  }

  const BinaryCounts& counts_;
  const ExecutedCode code_;
  Edges& edges_;
  absl::flat_hash_map<u64, u64> ends_;     // ranges, by their last instruction
  absl::flat_hash_map<u64, u64> returns_;  // and those after a return, by their first
};

}  // namespace

Edges count_bolt_edges(const BinaryCounts& counts) {
  Edges edges;
  FallCounter falls(counts, edges);
  for (const auto& [jump, tally] : counts.jumps)
    if (const auto from = instruction_at(*counts.object, jump.from);
        jump.from == kOutside || (from && from->transfer != Transfer::kReturn))
      edges[jump] = tally;
  absl::flat_hash_set<const symbols::Symbol*> done;
  for (const auto& [range, count] : counts.ranges)
    if (const symbols::Symbol* function = counts.object->symbol_at(range.start);
        function && done.insert(function).second)
      falls.add(*function);
  return edges;
}

}  // namespace bt::analysis::pgo
