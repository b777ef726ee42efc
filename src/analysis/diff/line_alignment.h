#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/types.h"

namespace bt::diff {

// Which line of a function's old text each line of its new text is, so that an added line does not
// shift those below it. Lines count from 0.
class LineAlignment {
 public:
  static constexpr size_t kMostLines = 4000;

  LineAlignment(std::span<const std::string> before, std::span<const std::string> after);

  // An added line gets a number of its own, below -1.
  i64 old_line_of(i64 line) const;

 private:
  std::vector<i64> old_lines_;
  i64 last_shift_ = 0;
};

}  // namespace bt::diff
