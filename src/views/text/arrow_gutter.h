#pragma once

#include <map>
#include <optional>

#include "views/text/styled_line.h"

namespace bt::text {

// Arrows between rows of text, drawn in the margin on their left.
class ArrowGutter {
 public:
  struct Arrow {
    size_t from = 0;
    size_t to = 0;

    bool operator==(const Arrow&) const = default;
    size_t top() const { return std::min(from, to); }
    size_t bottom() const { return std::max(from, to); }
  };

  ArrowGutter() = default;
  // Short arrows get the inner lanes. One that finds no lane shows only its two ends.
  ArrowGutter(std::vector<Arrow> arrows, size_t most_lanes, bool unicode);

  // In columns: the same for every row.
  size_t width() const { return lanes_.size() + is_crowded_ + kHeadWidth; }
  // The arrow `bright` is drawn whole, and over the others.
  void draw(size_t row, std::optional<size_t> bright, StyledLine& line) const;

 private:
  static constexpr size_t kHeadWidth = 2;
  static constexpr size_t kNoLane = SIZE_MAX;

  std::optional<size_t> arrow_in(size_t lane, size_t top, size_t bottom) const;

  std::vector<Arrow> arrows_;
  std::vector<size_t> lane_of_;
  std::vector<std::map<size_t, size_t>> lanes_;  // arrows by their top row
  std::multimap<size_t, size_t> without_lane_;   // arrows by the row of each end
  bool is_crowded_ = false;
  bool unicode_ = false;
};

}  // namespace bt::text
