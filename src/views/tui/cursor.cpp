#include "views/tui/cursor.h"

#include <algorithm>

namespace bt::tui {

void Cursor::jump_to(size_t row) {
  selected_ = row;
  centres_ = true;
}

bool Cursor::move(const Key& key, size_t rows) {
  const size_t page = std::max(1, area_.height - 1);
  const size_t last = std::max<size_t>(rows, 1) - 1;
  const auto up = [this](size_t count) { selected_ -= std::min(selected_, count); };
  const auto down = [&](size_t count) { selected_ = std::min(last, selected_ + count); };
  switch (key.motion()) {
    case Key::kUp:
      return up(1), true;
    case Key::kDown:
      return down(1), true;
    case Key::control('u'):
      return up(page / 2), true;
    case Key::control('d'):
      return down(page / 2), true;
    case Key::kPageUp:
      top_ -= std::min(top_, page);
      return up(page), true;
    case Key::kPageDown:
      top_ += page;
      return down(page), true;
    case Key::kHome:
      return up(selected_), true;
    case Key::kEnd:
      return down(rows), true;
    default:
      return false;
  }
}

bool Cursor::scroll_sideways(const Key& key) {
  constexpr int kStep = 8;
  if (key.motion() != Key::kLeft && key.motion() != Key::kRight) return false;
  skipped_ = std::max(0, skipped_ + (key.motion() == Key::kLeft ? -kStep : kStep));
  return true;
}

std::optional<size_t> Cursor::clicked(const Key& key, size_t rows) const {
  if (key.code != Key::kClick || !area_.holds(key.y, key.x)) return std::nullopt;
  const size_t row = top_ + (key.y - area_.top);
  return row < rows ? std::optional(row) : std::nullopt;
}

void Cursor::settle(const Area& area, size_t rows) {
  area_ = area;
  const size_t height = std::max(area.height, 1);
  const size_t margin = std::min<size_t>(2, (height - 1) / 2);
  selected_ = std::min(selected_, std::max<size_t>(rows, 1) - 1);
  const auto above = [this](size_t count) { return selected_ - std::min(selected_, count); };
  if (std::exchange(centres_, false)) top_ = above(height / 2);
  top_ = std::clamp(top_, above(height - 1 - margin), above(margin));
  top_ = std::min(top_, rows - std::min(rows, height));
}

}  // namespace bt::tui
