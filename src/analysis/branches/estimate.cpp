#include "analysis/branches/estimate.h"

#include <algorithm>
#include <cmath>

namespace bt::analysis {
namespace {

constexpr double kWeakShareError = 0.10;
constexpr double kWeakMeanError = 0.15;
constexpr double kStandardErrors = 2.25;
// The part of the batches' own deviation that may be bias. Set against exact traces.
constexpr double kBiasPerDeviation = 0.15;
// With fewer events, the batches cannot show their scatter.
constexpr u64 kFewEvents = 10;
constexpr size_t kFewBatches = 4;

double real(u64 number) { return static_cast<double>(number); }

// How the batches scatter around the ratio of two counts.
struct Scatter {
  double ratio = 0;
  double batches = 0;   // as if they were of one size
  double variance = 0;  // of the ratio

  Scatter(const Seen& above, const Seen& below) : ratio(real(above.total()) / real(below.total())) {
    const Seen both = above + below;
    auto a = above.parts().begin();
    auto b = below.parts().begin();
    double squares = 0;
    double residuals = 0;
    for (const Seen::Part& part : both.parts()) {
      const double x = a != above.parts().end() && a->batch == part.batch ? real(a++->count) : 0;
      const double n = b != below.parts().end() && b->batch == part.batch ? real(b++->count) : 0;
      squares += n * n;
      residuals += (x - ratio * n) * (x - ratio * n);
    }
    const double whole = real(below.total()) * real(below.total());
    batches = whole / squares;
    variance = residuals / whole * batches / std::max(batches - 1, 0.01);
  }

  // What may be bias, given the variance that single executions account for.
  double bias(double by_chance) const {
    return kBiasPerDeviation * std::sqrt(std::max(variance - by_chance, 0.0) * batches);
  }
  // Student's, roughly.
  double standard_errors() const { return kStandardErrors * (1 + 2 / std::max(batches - 1, 0.01)); }
};

// Wilson's interval.
std::pair<double, double> share_range(double share, double trials, double z) {
  const double pull = z * z / trials;
  const double middle = (share + pull / 2) / (1 + pull);
  const double half = std::sqrt(pull * (share * (1 - share) + pull / 4)) / (1 + pull);
  return {middle - half, middle + half};
}

// The range of a mean, as a factor. A few batches can agree by luck, so they vouch for little.
double mean_margin(const Seen& sum, const Seen& count) {
  constexpr double kWidest = 20;
  const Scatter scatter(sum, count);
  const double error = scatter.standard_errors() * std::sqrt(scatter.variance) +
                       scatter.bias(scatter.ratio * scatter.ratio / real(count.total()));
  return std::exp(std::min(kWidest, std::max(error / scatter.ratio, 1 / (scatter.batches - 0.99))));
}

bool is_too_wide(const Estimate& mean) {
  return !mean.high || mean.value > (1 + kWeakMeanError) * mean.low ||
         mean.value < (1 - kWeakMeanError) * *mean.high;
}

}  // namespace

Seen::Seen(u32 batch, u64 count) : total_(count) {
  if (count) parts_.push_back({batch, count});
}

Seen& Seen::operator+=(const Seen& other) {
  total_ += other.total_;
  auto at = parts_.begin();
  for (const Part& part : other.parts_) {
    at = std::ranges::lower_bound(at, parts_.end(), part.batch, {}, &Part::batch);
    if (at == parts_.end() || at->batch != part.batch) at = parts_.insert(at, {part.batch, 0});
    at->count += part.count;
  }
  return *this;
}

Seen& Seen::operator-=(const Seen& other) {
  for (const Part& part : other.parts_) {
    const auto at = std::ranges::lower_bound(parts_, part.batch, {}, &Part::batch);
    if (at == parts_.end() || at->batch != part.batch) continue;
    const u64 less = std::min(at->count, part.count);
    at->count -= less;
    total_ -= less;
  }
  return *this;
}

std::optional<Estimate> estimate_share(const Seen& part, const Seen& rest, Evidence evidence) {
  const Seen whole = part + rest;
  if (whole.total() == 0) return std::nullopt;
  const double share = real(part.total()) / real(whole.total());
  if (evidence == Evidence::kExact) return exactly(share);
  if (evidence == Evidence::kSkewedStacks) return Estimate{share, 0, 1, true};

  const Scatter scatter(part, whole);
  const double by_chance = share * (1 - share);
  double trials = real(whole.total());
  if (scatter.variance > 0) trials = std::min(trials, by_chance / scatter.variance);
  auto [low, high] = share_range(share, trials, scatter.standard_errors());
  // This much of its executions may lie in a phase that no batch has seen, and go the other way.
  const double unseen = 2 / (2 + scatter.batches);
  const double bias = scatter.bias(by_chance / real(whole.total()));
  low = std::max(std::min(low, share * (1 - unseen)) - bias, 0.0);
  high = std::min(std::max(high, share + (1 - share) * unseen) + bias, 1.0);
  return Estimate{share, low, high, std::max(share - low, high - share) > kWeakShareError};
}

std::optional<Estimate> estimate_mean(const Seen& sum, const Seen& count, Evidence evidence) {
  if (count.total() == 0) return std::nullopt;
  const double mean = real(sum.total()) / real(count.total());
  if (evidence == Evidence::kExact) return exactly(mean);
  if (mean == 0) return Estimate{.is_weak = true};
  const double margin = mean_margin(sum, count);
  Estimate estimate{mean, mean / margin, mean * margin};
  estimate.is_weak = is_too_wide(estimate);
  return estimate;
}

// A loop is entered as often as it is left. Where the samples see one more than the other, they see
// its first or its last trips too often, and the truth lies between what the two would say.
std::optional<Estimate> estimate_trips(const Trips& trips, Evidence evidence) {
  if (evidence == Evidence::kExact) return estimate_mean(trips.iterations, trips.exits, evidence);
  const double iterations = real(trips.iterations.total());
  const double entries = real(trips.entries.total());
  const double exits = real(trips.exits.total());
  if (iterations + exits == 0) return std::nullopt;
  Estimate estimate{iterations / std::max(exits, 1.0), iterations, 0};
  for (const Seen* end : {&trips.entries, &trips.exits}) {
    // What was seen N times would have been seen about this often at most, on average.
    const double most = real(end->total()) + 4 + 3 * std::sqrt(real(end->total()));
    const auto by_end = estimate_mean(trips.iterations, *end, evidence);
    estimate.low =
        std::min(estimate.low, end->total() < kFewEvents ? iterations / most : by_end->low);
    estimate.high = by_end && estimate.high ? std::max(estimate.high, by_end->high) : std::nullopt;
  }
  if (trips.iterations.parts().size() < kFewBatches) estimate.low = 0;
  if (evidence == Evidence::kSkewedStacks) estimate.high.reset();
  estimate.is_weak = is_too_wide(estimate);
  // A stack holds only a short loop whole, and then counts it rightly however seldom it is seen.
  const bool is_balanced = exits > 0 && std::abs(entries - exits) <= kWeakMeanError * exits;
  estimate.is_bound = estimate.is_weak && !(evidence == Evidence::kStacks && is_balanced);
  return estimate;
}

}  // namespace bt::analysis
