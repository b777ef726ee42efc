#pragma once

#include "views/text/styled_line.h"

namespace bt::tui {

using text::StyledLine;
using text::Tone;

struct Area {
  int top = 0;
  int left = 0;
  int height = 0;
  int width = 0;

  bool holds(int y, int x) const {
    return y >= top && y < top + height && x >= left && x < left + width;
  }
  Area row(int index) const { return {top + index, left, 1, width}; }
  // Each takes its part off this area.
  Area take_top(int rows);
  Area take_bottom(int rows);
  Area take_left(int columns);
};

// A picture of the screen. It holds only characters that the locale can print: any other is
// drawn as an escape, so no text can drive the terminal.
class Canvas {
 public:
  struct Cell {
    wchar_t character = L' ';  // 0 in the second column of a wide one
    wchar_t accent = 0;
    Tone tone = Tone::kPlain;
    bool is_inverse = false;
  };

  Canvas(int height, int width)
      : height_(height), width_(width), cells_(static_cast<size_t>(height) * width) {}

  Area area() const { return {0, 0, height_, width_}; }
  const Cell& at(int y, int x) const { return cells_[static_cast<size_t>(y) * width_ + x]; }

  // Fills the first row of `place`. The text's first `skipped` columns are left out.
  void put(const Area& place, const StyledLine& text, bool is_inverse = false, int skipped = 0);

 private:
  int height_;
  int width_;
  std::vector<Cell> cells_;
};

}  // namespace bt::tui
