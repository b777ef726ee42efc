#include "analysis/diff/gate.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace bt::diff {
namespace {

// A host whose other guests take the caches and the core's second thread slows a program by up to
// this much, and one function by this much more than another.
constexpr double kWorstHost = 2.2;
constexpr double kUnevenHost = 1.5;
// The slowdown of the functions that were slowed least, as far as they make up this share.
constexpr double kLeastSlowedShare = 0.15;
constexpr u64 kSamplesToCompare = 40;
constexpr size_t kMostCauses = 5;

// A function, or several taken together.
struct Part {
  BothSides<Estimate> costs;
  const CostRow* row = nullptr;

  double ratio() const { return costs[kNew].cost / costs[kOld].cost; }
};

// Functions that only one side has are one part, as cost may have moved to a new name. So are those
// with too few samples to compare.
std::vector<Part> parts_of(const Scale& scale, const std::vector<CostRow>& functions) {
  std::vector<Part> parts;
  BothSides<BothSides<analysis::StackSum>> pools{};
  BothSides<const CostRow*> largest{};
  for (const CostRow& row : functions) {
    const auto& sums = row.change.sums;
    const bool is_small = sums[kOld].weight.samples + sums[kNew].weight.samples < kSamplesToCompare;
    if (!is_small && sums[kOld].weight.samples && sums[kNew].weight.samples) {
      parts.push_back({scale.estimates_of(sums), &row});
      continue;
    }
    for (const Side side : kSides) pools[is_small][side] += sums[side];
    if (!largest[is_small] || row.change.percent() > largest[is_small]->change.percent())
      largest[is_small] = &row;
  }
  for (const bool is_small : {false, true})
    if (largest[is_small])
      parts.push_back({scale.estimates_of(pools[is_small]), is_small ? nullptr : largest[0]});
  return parts;
}

// The ratio below which lies that share of the cost that both sides have.
double ratio_at(std::vector<Part> parts, double share) {
  const auto weight = [](const Part& part) {
    return std::min(part.costs[kOld].cost, part.costs[kNew].cost);
  };
  std::erase_if(parts, [&](const Part& part) { return weight(part) == 0; });
  std::ranges::sort(parts, {}, &Part::ratio);
  double left = 0;
  for (const Part& part : parts) left += share * weight(part);
  for (const Part& part : parts) {
    left -= weight(part);
    if (left < 0) return part.ratio();
  }
  return 1;
}

// Whether it is below `low` times what it was, or above `high` times, beyond sampling.
bool stands_out(const Part& part, double low, double high, size_t parts) {
  const auto [before, after] = part.costs;
  const double factor = after.cost > high * before.cost ? high : low;
  return (factor == high || after.cost < low * before.cost) &&
         is_beyond_sampling({before.cost * factor, before.step * factor}, after, parts);
}

// What a change of the host's speed may have done to all functions.
double host_factor(const std::vector<Part>& parts) {
  const double least = ratio_at(parts, kLeastSlowedShare);
  return least >= 1 ? std::min(least, kWorstHost)
                    : std::clamp(ratio_at(parts, 0.5), 1 / kWorstHost, 1.0);
}

// By Student's test on the logarithms of each recording's total, one-sided at 1%.
bool is_beyond_scatter(const BothSides<Subject>& subjects) {
  BothSides<double> means{};
  double squares = 0;
  double freedom = -2;
  double inverse_counts = 0;
  for (const Side side : kSides) {
    const profile::Profile& profile = subjects[side];
    std::vector<double> totals(profile.inputs.size());
    for (const profile::Stack& stack : profile.stacks)
      totals[profile.origin_of(stack.context()).input] +=
          static_cast<double>(stack.weight().period);
    const auto count = static_cast<double>(totals.size());
    for (double& total : totals) total = std::log(std::max(total, 1.0));
    means[side] = std::accumulate(totals.begin(), totals.end(), 0.0) / count;
    for (const double total : totals) squares += (total - means[side]) * (total - means[side]);
    freedom += count;
    inverse_counts += 1 / count;
  }
  if (freedom < 2) return false;
  const double quantile = 2.33 + 4.6 / (freedom - 1);  // within 4% of the tables
  return means[kNew] - means[kOld] > quantile * std::sqrt(squares / freedom * inverse_counts);
}

}  // namespace

Gate judge_growth(const BothSides<Subject>& subjects, const Scale& scale,
                  const std::vector<CostRow>& functions, double limit) {
  const bool is_time = !scale.is_exact() && std::ranges::any_of(subjects, [](const Subject& side) {
    return side.event().attr.depends_on_speed();
  });
  const bool shares = scale.compares_shares();
  const std::vector<Part> parts = parts_of(scale, functions);
  // What all functions have in common: the runs' lengths, or the host's speed.
  const double common = shares ? ratio_at(parts, 0.5) : is_time ? host_factor(parts) : 1;
  const auto [before, after] = scale.estimates_of(scale.totals());
  const double beyond_common = after.cost / common - before.cost;
  const auto is_above_limit = [&](double growth) { return 100 * growth > limit + 1e-9; };

  // A function must itself have grown, or every gain would make the others look guilty.
  const double band = is_time ? kUnevenHost : 1;
  const double high = std::max(common * band, shares ? 0 : std::sqrt(band));
  Gate gate;
  const auto excess = [&](const Part& part) {
    return part.costs[kNew].cost / common - part.costs[kOld].cost;
  };
  std::vector<Part> outstanding;
  double explained = 0;
  for (const Part& part : parts)
    if (scale.is_exact() || stands_out(part, common / band, high, parts.size()))
      explained += excess(outstanding.emplace_back(part));
  std::ranges::stable_sort(outstanding, std::greater(), excess);
  for (const Part& part : outstanding)
    if (part.row && excess(part) > 0 && gate.causes.size() < kMostCauses)
      gate.causes.push_back(part.row);

  const double growth = after.cost - before.cost;
  const bool is_uneven = is_above_limit(beyond_common) && explained > beyond_common / 2;
  gate.is_relative = shares || !is_above_limit(growth) || scale.judge(scale.totals(), 1).is_noise;
  gate.percent = 100 * (gate.is_relative ? beyond_common : growth);
  if (!gate.is_relative) {
    const bool is_sure = !is_time || is_uneven ||
                         is_above_limit(after.cost / kWorstHost - before.cost) ||
                         is_beyond_scatter(subjects);
    gate.verdict = is_sure ? Verdict::kRegressed : Verdict::kUndecided;
  } else if (is_uneven && (shares || common < 1)) {  // a calmer host may hide it
    gate.verdict = shares || growth > 0 ? Verdict::kRegressed : Verdict::kUndecided;
  }
  return gate;
}

}  // namespace bt::diff
