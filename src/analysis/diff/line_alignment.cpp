#include "analysis/diff/line_alignment.h"

#include <algorithm>

namespace bt::diff {

// By the longest common subsequence. Between two common lines, edited ones pair up if there are as
// many on both sides.
LineAlignment::LineAlignment(std::span<const std::string> before,
                             std::span<const std::string> after) {
  const size_t same = std::ranges::mismatch(before, after).in1 - before.begin();
  for (size_t line = 0; line < same; ++line) old_lines_.push_back(static_cast<i64>(line));
  before = before.subspan(same);
  after = after.subspan(same);

  const size_t width = after.size() + 1;
  std::vector<u16> common((before.size() + 1) * width);  // in what follows two lines
  for (size_t i = before.size(); i-- > 0;)
    for (size_t j = after.size(); j-- > 0;)
      common[i * width + j] =
          before[i] == after[j] ? common[(i + 1) * width + j + 1] + 1
                                : std::max(common[(i + 1) * width + j], common[i * width + j + 1]);

  size_t old_gap = 0;
  const auto close_gap = [&](size_t i, size_t j) {
    const bool is_edited = i - old_gap == same + j - old_lines_.size();
    while (old_lines_.size() < same + j)
      old_lines_.push_back(is_edited ? static_cast<i64>(same + old_gap++)
                                     : -2 - std::ssize(old_lines_));
    old_gap = i + 1;
  };
  for (size_t i = 0, j = 0; i < before.size() && j < after.size();) {
    if (before[i] == after[j]) {
      close_gap(i, j);
      last_shift_ = static_cast<i64>(i) - static_cast<i64>(j++);
      old_lines_.push_back(static_cast<i64>(same + i++));
    } else {
      common[(i + 1) * width + j] >= common[i * width + j + 1] ? ++i : ++j;
    }
  }
}

i64 LineAlignment::old_line_of(i64 line) const {
  if (line < 0) return line;
  return line < std::ssize(old_lines_) ? old_lines_[line] : line + last_shift_;
}

}  // namespace bt::diff
