#pragma once

#include <vector>

#include "base/types.h"

namespace bt {

// Maps addresses to small numbers. Where the given ranges overlap, the highest number wins.
class RangeMap {
 public:
  static constexpr u32 kNone = UINT32_MAX;

  struct Range {
    u64 start;
    u64 end;
    u32 value;
  };

  RangeMap() = default;
  explicit RangeMap(std::vector<Range> ranges);

  u32 find(u64 address) const;

  // Calls `visit(Range)` for the disjoint ranges, in address order.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (size_t i = 0; i + 1 < starts_.size(); ++i)
      if (values_[i] != kNone) visit(Range{starts_[i], starts_[i + 1], values_[i]});
  }

 private:
  // values_[i] holds from starts_[i] to the next start.
  std::vector<u64> starts_;
  std::vector<u32> values_;
};

}  // namespace bt
