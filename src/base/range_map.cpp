#include "base/range_map.h"

#include <algorithm>
#include <queue>

namespace bt {

RangeMap::RangeMap(std::vector<Range> ranges) {
  std::erase_if(ranges, [](const Range& range) { return range.start >= range.end; });
  if (!std::ranges::is_sorted(ranges, {}, &Range::start))
    std::ranges::sort(ranges, {}, &Range::start);
  starts_.reserve(2 * ranges.size());
  values_.reserve(2 * ranges.size());
  std::priority_queue<std::pair<u32, u64>> open;  // value and end; ended ones leave lazily
  auto next = ranges.begin();
  while (next != ranges.end() || !open.empty()) {
    u64 at = open.empty() ? next->start : open.top().second;
    if (next != ranges.end()) at = std::min(at, next->start);
    while (!open.empty() && open.top().second <= at) open.pop();
    for (; next != ranges.end() && next->start == at; ++next) open.emplace(next->value, next->end);
    const u32 value = open.empty() ? kNone : open.top().first;
    if (!values_.empty() && values_.back() == value) continue;
    starts_.push_back(at);
    values_.push_back(value);
  }
}

u32 RangeMap::find(u64 address) const {
  const size_t after = std::ranges::upper_bound(starts_, address) - starts_.begin();
  return after == 0 ? kNone : values_[after - 1];
}

}  // namespace bt
