#pragma once

#include "analysis/line_numbering.h"
#include "views/tui/documents.h"

namespace bt::tui {

struct PointArrow {
  Point from;
  Point to;
};

// What the walk's source pane is to show.
struct Scene {
  Point here;
  std::optional<PointArrow> arrow;
  std::string notes;                // of that arrow
  std::vector<PointArrow> earlier;  // latest first
};

struct ExcerptStyle {
  analysis::LineNumbering numbering = analysis::LineNumbering::kAbsolute;
  text::Appearance appearance;
  int skipped = 0;  // columns of code scrolled out on the left
};

// Fills the area with excerpts of code, chosen so that both ends of the arrow are in sight however
// far apart they are, and as many of the earlier arrows as leave room for context.
void draw_excerpts(Canvas& canvas, const Area& area, const Scene& scene, const ExcerptStyle& style);

}  // namespace bt::tui
