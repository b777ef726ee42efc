#include "views/tui/canvas.h"

#include <algorithm>
#include <cwchar>

#include "base/text.h"

namespace bt::tui {
namespace {

// At least `most` cells, if the text has as many.
std::vector<Canvas::Cell> cells_of(const StyledLine& line, size_t most) {
  std::vector<Canvas::Cell> cells;
  line.for_each([&](std::string_view text, Tone tone) {
    while (!text.empty() && cells.size() <= most) {
      const u32 code = take_character(text);
      const auto character = static_cast<wchar_t>(code);
      const int width = code ? wcwidth(character) : -1;
      if (width > 0) {
        cells.push_back({character, 0, tone});
        if (width > 1) cells.push_back({0, 0, tone});
      } else if (width == 0 && code < 0x2000 && !cells.empty() && cells.back().character &&
                 !cells.back().accent) {
        cells.back().accent = character;
      } else {
        for (const char c :
             code < 0xa0 ? fmt::format("\\x{:02x}", code) : fmt::format("\\u{:04x}", code))
          cells.push_back({c, 0, tone});
      }
    }
  });
  return cells;
}

}  // namespace

Area Area::take_top(int rows) {
  rows = std::clamp(rows, 0, height);
  height -= rows;
  return {std::exchange(top, top + rows), left, rows, width};
}

Area Area::take_bottom(int rows) {
  rows = std::clamp(rows, 0, height);
  height -= rows;
  return {top + height, left, rows, width};
}

Area Area::take_left(int columns) {
  columns = std::clamp(columns, 0, width);
  width -= columns;
  return {top, std::exchange(left, left + columns), height, columns};
}

void Canvas::put(const Area& place, const StyledLine& text, bool is_inverse, int skipped) {
  const int width = std::min(place.width, width_ - place.left);
  if (place.height <= 0 || place.top < 0 || place.top >= height_ || place.left < 0 || width <= 0)
    return;
  const size_t end = skipped + width;
  std::vector<Cell> cells = cells_of(text, end);
  const bool is_cut = std::any_of(cells.begin() + std::min(end, cells.size()), cells.end(),
                                  [](const Cell& cell) { return cell.character != L' '; });
  cells.resize(end);
  if (is_cut) {
    if (!cells.back().character && end > 1) cells[end - 2] = {};
    cells.back() = {L'>', 0, Tone::kDim};
  }
  if (!cells[skipped].character) cells[skipped] = {};
  for (int x = 0; x < width; ++x) {
    Cell& cell = cells_[static_cast<size_t>(place.top) * width_ + place.left + x];
    cell = cells[skipped + x];
    cell.is_inverse = is_inverse;
  }
}

}  // namespace bt::tui
