#pragma once

#include "diff/matcher.h"
#include "merge/selection.h"
#include "merge/spelled_stacks.h"

// The model behind `diff`.
namespace bt::diff {

using Subject = merge::Narrowed;

// A cost on both sides.
struct Change {
  BothSides<merge::StackSum> sums;
  BothSides<double> percents{};  // of the old total; with shares, each of its own total
  double chance = 1;             // of such a difference from sampling alone
  bool is_noise = true;

  double percent() const { return percents[kNew] - percents[kOld]; }
};

// Judges changes against the totals of both sides.
class Scale {
 public:
  Scale(BothSides<merge::StackSum> totals, bool compares_shares);

  bool compares_shares() const { return compares_shares_; }
  const BothSides<merge::StackSum>& totals() const { return totals_; }
  // `rows` is the number of changes that are judged together.
  Change judge(const BothSides<merge::StackSum>& sums, size_t rows) const;

 private:
  BothSides<merge::StackSum> totals_;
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

merge::StackSum total_of(const Subject& subject);

// Changes beyond noise come first, and among them the largest.
std::vector<CostRow> compare_costs(const BothSides<Subject>& subjects, const Matcher& matcher,
                                   const Scale& scale, CostOptions options);

}  // namespace bt::diff
