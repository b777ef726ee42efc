#pragma once

#include "analysis/diff/matcher.h"
#include "analysis/spelled_stacks.h"

// The model behind `diff`.
namespace bt::diff {

// With one event, and only what passes the filters.
using Subject = profile::Profile;

// A cost that was estimated from samples, each of which stands for `step`.
struct Estimate {
  double cost = 0;
  double step = 1;
};

// A cost on both sides.
struct Change {
  BothSides<analysis::StackSum> sums;
  BothSides<double> percents{};  // of the old total; with shares, each of its own total
  double chance = 1;             // of such a difference from sampling alone
  bool is_noise = true;

  double percent() const { return percents[kNew] - percents[kOld]; }
};

// Judges changes against the totals of both sides. Of several recordings, it takes the mean.
class Scale {
 public:
  Scale(const BothSides<Subject>& subjects, bool compares_shares);

  bool compares_shares() const { return compares_shares_; }
  const BothSides<analysis::StackSum>& totals() const { return totals_; }
  // Every instruction was counted, so nothing is noise.
  bool is_exact() const { return is_exact_; }
  // As parts of the old total; with shares, each of its own.
  BothSides<Estimate> estimates_of(const BothSides<analysis::StackSum>& sums) const;
  // `rows` is the number of changes that are judged together.
  Change judge(const BothSides<analysis::StackSum>& sums, size_t rows) const;

 private:
  BothSides<analysis::StackSum> totals_;
  BothSides<double> wholes_{};
  bool compares_shares_;
  bool is_exact_ = true;
};

// What a row is about.
struct Names {
  BothSides<std::optional<CodeName>> sides;

  const CodeName& latest() const { return sides[kNew] ? *sides[kNew] : *sides[kOld]; }
  // Of several spellings on one side the first in order stays, whichever comes first.
  void offer(Side side, CodeName name) {
    if (!sides[side] || name < *sides[side]) sides[side] = std::move(name);
  }
};

struct CostRow {
  Names names;
  Change change;
  CodeKey key;
};

struct CostOptions {
  bool by_line = false;
  bool children = false;
};

// Changes beyond noise come first, and among them the largest.
std::vector<CostRow> compare_costs(const BothSides<Subject>& subjects, const Matcher& matcher,
                                   const Scale& scale, CostOptions options);

// Whether a difference can be put down to sampling. Both tests are likelihood-ratio tests, and
// give the chance of a difference at least this large if nothing had changed.
// The chance that one row or more of a table is marked as a change although none changed.
inline constexpr double kFalseAlarmRate = 0.01;

double chance_of_costs(Estimate before, Estimate after);

// In independent trials.
struct Rate {
  double hits = 0;
  double trials = 0;
};

double chance_of_rates(Rate before, Rate after);

// Bonferroni's rule: the more rows there are, the more evidence each needs.
inline bool is_noise(double chance, double rows) { return chance * rows >= kFalseAlarmRate; }

inline bool is_beyond_sampling(Estimate before, Estimate after, size_t rows) {
  return !is_noise(chance_of_costs(before, after), static_cast<double>(rows));
}

}  // namespace bt::diff
