#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/types.h"

namespace bt::profile {

// What some code took, where a program was run twice: the first run's time, and the second's
// counts.
struct Effort {
  u64 executions = 0;
  u64 instructions = 0;
  double cycles = 0;    // of all executions
  double variance = 0;  // of those, from sampling
  double step = 0;      // what one more sample could have added

  Effort& operator+=(const Effort& other) {
    executions += other.executions;
    instructions += other.instructions;
    cycles += other.cycles;
    variance += other.variance;
    step = std::max(step, other.step);
    return *this;
  }

  // Two standard errors.
  double error() const { return 2 * std::sqrt(variance + step * step); }
  // It takes 20 samples. Code that ran very often is known to be quick by its lack of them.
  bool has_samples_enough() const { return instructions && error() <= 0.46 * cycles; }
  bool is_weak() const { return error() > 0.15 * cycles; }
  std::optional<double> cycles_each() const {
    const auto count = static_cast<double>(executions);
    if (!executions || (!has_samples_enough() && error() > 0.5 * count)) return std::nullopt;
    return cycles / count;
  }
  std::optional<double> instructions_per_cycle() const {
    if (!has_samples_enough()) return std::nullopt;
    return static_cast<double>(instructions) / cycles;
  }
};

}  // namespace bt::profile
