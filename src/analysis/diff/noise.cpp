#include "analysis/diff/noise.h"

#include <algorithm>
#include <cmath>

namespace bt::diff {
namespace {

double evidence(double seen, double expected) {
  return seen > 0 && expected > 0 ? seen * std::log(seen / expected) : 0;
}

// Twice the evidence follows a chi-squared distribution with one degree of freedom.
double chance_of(double total_evidence) {
  return std::erfc(std::sqrt(std::max(0.0, total_evidence)));
}

}  // namespace

// With equal costs, the samples would divide between the sides as their rates of sampling do.
double chance_of_costs(Estimate before, Estimate after) {
  const double first = before.cost / before.step;
  const double second = after.cost / after.step;
  const double share = after.step / (before.step + after.step);
  return chance_of(evidence(first, (first + second) * share) +
                   evidence(second, (first + second) * (1 - share)));
}

double chance_of_rates(Rate before, Rate after) {
  if (before.trials <= 0 || after.trials <= 0) return 1;
  const double rate = (before.hits + after.hits) / (before.trials + after.trials);
  double sum = 0;
  for (const Rate& side : {before, after})
    sum += evidence(side.hits, side.trials * rate) +
           evidence(side.trials - side.hits, side.trials * (1 - rate));
  return chance_of(sum);
}

}  // namespace bt::diff
