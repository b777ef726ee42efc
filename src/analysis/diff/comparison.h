#pragma once

#include "analysis/diff/matcher.h"
#include "analysis/spelled_stacks.h"

// The model behind `diff`.
namespace bt::diff {

// With one event, and only what passes the filters.
using Subject = profile::Profile;

// A cost on both sides.
struct Change {
  BothSides<analysis::StackSum> sums;
  BothSides<double> percents{};  // of the old total; with shares, each of its own total
  double chance = 1;             // of such a difference from sampling alone
  bool is_noise = true;

  double percent() const { return percents[kNew] - percents[kOld]; }
};

// Judges changes against the totals of both sides.
class Scale {
 public:
  Scale(BothSides<analysis::StackSum> totals, bool compares_shares);

  bool compares_shares() const { return compares_shares_; }
  const BothSides<analysis::StackSum>& totals() const { return totals_; }
  // `rows` is the number of changes that are judged together.
  Change judge(const BothSides<analysis::StackSum>& sums, size_t rows) const;

 private:
  BothSides<analysis::StackSum> totals_;
  bool compares_shares_;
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
};

struct CostOptions {
  bool by_line = false;
  bool children = false;
};

analysis::StackSum total_of(const Subject& subject);

// Changes beyond noise come first, and among them the largest.
std::vector<CostRow> compare_costs(const BothSides<Subject>& subjects, const Matcher& matcher,
                                   const Scale& scale, CostOptions options);

}  // namespace bt::diff
