#pragma once

#include "replay/trace/path.h"

namespace bt::trace {

// Which samples to make of a trace: perf's --itrace.
struct Itrace {
  bool branches = false;
  bool calls = false;  // these two narrow `branches`
  bool returns = false;
  bool errors = false;
  u64 instruction_period = 0;   // 0 for no such samples
  bool period_is_time = false;  // in nanoseconds
  bool period_given = false;
  size_t stack_size = 0;  // of the branch stack of each instruction sample

  // Throws Error, or Unsupported for perf's other letters.
  static Itrace parse(std::string_view text);

  bool selects(const Branch& branch) const;
};

// As `perf script -F flags` prints it.
std::string_view kind_name(const Branch& branch);

}  // namespace bt::trace
