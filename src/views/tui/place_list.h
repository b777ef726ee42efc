#pragma once

#include "analysis/code_place.h"
#include "views/tui/cursor.h"
#include "views/tui/screens.h"

namespace bt::tui {

// Rows of text, some of which lead to a place in the source.
class PlaceList {
 public:
  struct Row {
    StyledLine text;
    const analysis::CodePlace* place = nullptr;
    size_t subject = 0;  // for its owner
  };

  // Selects the first row that has a place.
  void assign(std::vector<Row> rows);
  // Null if there are no rows.
  const Row* selected() const { return rows_.empty() ? nullptr : &rows_[cursor_.selected()]; }
  int skipped() const { return cursor_.skipped(); }

  void draw(Canvas& canvas, const Area& area);
  // Moves, annotates the selected place, or closes the screen.
  void handle(const Key& key, Session& session, Screens& screens);

 private:
  std::vector<Row> rows_;
  Cursor cursor_;
};

}  // namespace bt::tui
