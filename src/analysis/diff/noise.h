#pragma once

// Whether a difference can be put down to sampling. Both tests are likelihood-ratio tests, and
// give the chance of a difference at least this large if nothing had changed.
namespace bt::diff {

// The chance that one row or more of a table is marked as a change although none changed.
inline constexpr double kFalseAlarmRate = 0.01;

// A cost that was estimated from samples, each of which stands for `step`.
struct Estimate {
  double cost = 0;
  double step = 1;
};

double chance_of_costs(Estimate before, Estimate after);

// In independent trials.
struct Rate {
  double hits = 0;
  double trials = 0;
};

double chance_of_rates(Rate before, Rate after);

// Bonferroni's rule: the more rows there are, the more evidence each needs.
inline bool is_noise(double chance, double rows) { return chance * rows >= kFalseAlarmRate; }

}  // namespace bt::diff
