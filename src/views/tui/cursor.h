#pragma once

#include <optional>

#include "views/tui/canvas.h"
#include "views/tui/key.h"

namespace bt::tui {

// The selected row of a list, and the part of the list that is in sight.
class Cursor {
 public:
  size_t selected() const { return selected_; }
  void select(size_t row) { selected_ = row; }
  // Selects it, and scrolls it to the middle.
  void jump_to(size_t row);
  // Columns scrolled out on the left.
  int skipped() const { return skipped_; }

  // False for a key that does not move.
  bool move(const Key& key, size_t rows);
  bool scroll_sideways(const Key& key);
  std::optional<size_t> clicked(const Key& key, size_t rows) const;

  // `line(row)` gives a row's text.
  template <class Line>
  void draw(Canvas& canvas, const Area& area, size_t rows, const Line& line) {
    settle(area, rows);
    for (int y = 0; y < area.height && top_ + y < rows; ++y)
      canvas.put(area.row(y), line(top_ + y), top_ + y == selected_, skipped_);
  }

 private:
  void settle(const Area& area, size_t rows);

  size_t selected_ = 0;
  size_t top_ = 0;
  int skipped_ = 0;
  bool centres_ = false;
  Area area_;
};

}  // namespace bt::tui
