#include "analysis/diff/comparison.h"

#include <algorithm>
#include <cmath>

namespace bt::diff {
namespace {

using analysis::StackSum;

double period_of(const StackSum& sum) { return static_cast<double>(sum.weight.period); }

// The period of a typical sample: with unequal periods, the long ones decide the noise.
double step_of(const StackSum& sum) {
  return std::max(1.0, static_cast<double>(sum.variance) / std::max(1.0, period_of(sum)));
}

double evidence(double seen, double expected) {
  return seen > 0 && expected > 0 ? seen * std::log(seen / expected) : 0;
}

// Twice the evidence follows a chi-squared distribution with one degree of freedom.
double chance_of(double total_evidence) {
  return std::erfc(std::sqrt(std::max(0.0, total_evidence)));
}

}  // namespace

Scale::Scale(const BothSides<Subject>& subjects, bool compares_shares)
    : compares_shares_(compares_shares) {
  for (const Side side : kSides) {
    for (const profile::Stack& stack : subjects[side].stacks)
      totals_[side] += StackSum::of(stack.weight());
    is_exact_ &= subjects[side].event().attr.is_exact_count() ||
                 (std::ranges::all_of(subjects[side].inputs, &profile::Input::is_trace) &&
                  totals_[side].weight.period == totals_[side].weight.samples);
  }
  const double for_each_old = period_of(totals_[kOld]) / std::ssize(subjects[kOld].inputs);
  for (const Side side : kSides)
    wholes_[side] =
        std::max(1.0, compares_shares ? period_of(totals_[side])
                                      : for_each_old * std::ssize(subjects[side].inputs));
}

BothSides<Estimate> Scale::estimates_of(const BothSides<StackSum>& sums) const {
  BothSides<Estimate> estimates;
  for (const Side side : kSides) {
    const double step = step_of(sums[side].weight.period ? sums[side] : totals_[side]);
    estimates[side] = {period_of(sums[side]) / wholes_[side], step / wholes_[side]};
  }
  return estimates;
}

Change Scale::judge(const BothSides<StackSum>& sums, size_t rows) const {
  Change change{sums};
  for (const Side side : kSides)
    change.percents[side] = 100 * period_of(sums[side]) / wholes_[side];
  const auto [before, after] = estimates_of(sums);
  change.chance = is_exact_ ? before.cost == after.cost : chance_of_costs(before, after);
  change.is_noise = is_noise(change.chance, static_cast<double>(rows));
  return change;
}

std::vector<CostRow> compare_costs(const BothSides<Subject>& subjects, const Matcher& matcher,
                                   const Scale& scale, CostOptions options) {
  absl::flat_hash_map<CodeKey, u32> numbers;
  std::vector<CostRow> rows;
  for (const Side side : kSides) {
    const profile::Profile& profile = subjects[side];
    constexpr u32 kNoRow = UINT32_MAX;
    std::vector<u32> row_of(profile.frames.size(), kNoRow);
    std::vector<const profile::Stack*> last_stack(rows.size());  // so that recursion counts once
    const auto count = [&](u32 frame, const profile::Stack& stack, const StackSum& sum) {
      u32& row = row_of[frame];
      if (row == kNoRow) {
        const CodeKey key =
            options.by_line ? matcher.line_key(side, frame) : matcher.function_key(side, frame);
        row = numbers.try_emplace(key, rows.size()).first->second;
        rows.resize(numbers.size());
        last_stack.resize(numbers.size());
        rows[row].key = key;
        rows[row].names.offer(side, matcher.name(side, frame, options.by_line));
      }
      if (std::exchange(last_stack[row], &stack) != &stack) rows[row].change.sums[side] += sum;
    };
    for (const profile::Stack& stack : profile.stacks) {
      const StackSum sum = StackSum::of(stack.weight());
      for (const u32 location :
           stack.locations().first(options.children ? stack.locations().size() : 1)) {
        const profile::Place& place = profile.places[location];
        for (u32 i = 0; i < (options.children ? place.frame_count : 1); ++i)
          count(place.first_frame + i, stack, sum);
      }
    }
  }
  for (CostRow& row : rows) row.change = scale.judge(row.change.sums, rows.size());
  std::ranges::sort(rows, [](const CostRow& a, const CostRow& b) {
    const auto rank = [](const Change& change) {
      return std::tuple(change.is_noise, -std::abs(change.percent()), -change.percents[kNew]);
    };
    if (rank(a.change) != rank(b.change)) return rank(a.change) < rank(b.change);
    return a.names.sides < b.names.sides;
  });
  return rows;
}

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
