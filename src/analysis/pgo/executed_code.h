#pragma once

#include "analysis/pgo/binary_counts.h"
#include "binary/isa/instruction.h"
#include "binary/symbols/dwarf/debug_info.h"

namespace bt::analysis::pgo {

struct CountedInstruction : isa::Instruction {
  u64 address = 0;
  u64 count = 0;
};

// One compiled copy of a function, with all its parts.
struct CountedFunction {
  symbols::dwarf::DieRef entry;
  std::vector<CountedInstruction> code;  // also what never ran
};

// The instructions of a binary, each with its executions.
class ExecutedCode {
 public:
  explicit ExecutedCode(const BinaryCounts& counts);

  // Up to `end`, or to the first bytes that are no instruction. Throws Error if the machine's
  // code cannot be decoded.
  void append(u64 start, u64 end, std::vector<CountedInstruction>& code) const;
  u64 count_at(u64 address) const;

  // Those that ran and have debug information, by address. Throws Error if there are none.
  std::vector<CountedFunction> functions() const;

 private:
  const BinaryCounts& counts_;
  std::map<u64, u64> levels_;  // the count from each address on
};

// Where calls enter a function: its first part need not be its lowest.
u64 entry_address(symbols::dwarf::DieRef function);

}  // namespace bt::analysis::pgo
