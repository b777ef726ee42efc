#pragma once

#include "analysis/diff/comparison.h"

// Whether a program has become slower, for CI.
//
// A count of instructions or branches is judged as it stands. Time is not: on a shared machine one
// run can take half as long again as the next. A busy host slows all functions about alike, and a
// regression does not, so growth counts if it lies in some functions and not in the rest. Growth
// that is spread evenly counts only if no host would explain it, or if several recordings a side
// show it to be beyond their own scatter.
namespace bt::diff {

enum class Verdict : u8 { kPasses, kRegressed, kUndecided };

struct Gate {
  Verdict verdict = Verdict::kPasses;
  double percent = 0;                  // the whole's growth
  bool is_relative = false;            // to its typical function, and not to the old total
  std::vector<const CostRow*> causes;  // the functions that grew most beyond the rest
};

// `functions` hold their own costs. `limit` is in percent.
Gate judge_growth(const BothSides<Subject>& subjects, const Scale& scale,
                  const std::vector<CostRow>& functions, double limit);

}  // namespace bt::diff
