#pragma once

#include "analysis/flame/flame_tree.h"
#include "base/text_buffer.h"

namespace bt::flame {

inline constexpr size_t kMostSvgBoxes = 20'000;

struct BoxStyle {
  std::string figures;  // what its tooltip says after its name
  std::string color;
};

struct SvgPage {
  std::string title;
  std::string legend;
  std::function<BoxStyle(const Box&, const Name&)> style;
  bool short_names = true;  // in the boxes; their tooltips have the whole
};

// By its kind, in a shade that depends only on its text.
std::string color_of(const Name& name);

// A picture in any viewer. In a browser it also zooms and searches.
void write_svg(const FlameTree& tree, std::span<const Name> names, const SvgPage& page,
               TextBuffer& out);

}  // namespace bt::flame
