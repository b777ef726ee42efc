#include "views/text/arrow_gutter.h"

#include <algorithm>
#include <numeric>

namespace bt::text {
namespace {

// A cell is the directions in which lines leave it, or one of the signs.
enum Shape : u8 {
  kUp = 1,
  kDown = 2,
  kLeft = 4,
  kRight = 8,
  kHead = 16,
  kLoop,
  kGoesUp,
  kGoesDown
};

constexpr std::string_view kUnicode[] = {" ", "│", "│", "│", "─", "┘", "┐", "┤", "─", "└",
                                         "┌", "├", "─", "┴", "┬", "┼", "►", "↻", "↑", "↓"};
constexpr std::string_view kAscii = " |||-+++-`,+-+++>@^v";

struct Cell {
  u8 shape = 0;
  bool is_bright = false;
};

}  // namespace

ArrowGutter::ArrowGutter(std::vector<Arrow> arrows, size_t most_lanes, bool unicode)
    : arrows_(std::move(arrows)), lane_of_(arrows_.size(), kNoLane), unicode_(unicode) {
  std::vector<size_t> order(arrows_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [this](size_t i) { return arrows_[i].bottom() - arrows_[i].top(); });
  for (const size_t i : order) {
    const Arrow& arrow = arrows_[i];
    size_t lane = 0;
    while (lane < lanes_.size() && arrow_in(lane, arrow.top(), arrow.bottom())) ++lane;
    if (lane == most_lanes) {
      without_lane_.insert({{arrow.from, i}, {arrow.to, i}});
      is_crowded_ = true;
      continue;
    }
    if (lane == lanes_.size()) lanes_.emplace_back();
    lanes_[lane][arrow.top()] = i;
    lane_of_[i] = lane;
  }
}

std::optional<size_t> ArrowGutter::arrow_in(size_t lane, size_t top, size_t bottom) const {
  const auto after = lanes_[lane].upper_bound(bottom);
  if (after == lanes_[lane].begin()) return std::nullopt;
  const size_t arrow = std::prev(after)->second;
  return arrows_[arrow].bottom() < top ? std::nullopt : std::optional(arrow);
}

void ArrowGutter::draw(size_t row, std::optional<size_t> bright, StyledLine& line) const {
  std::vector<Cell> cells(width());
  const size_t head = cells.size() - 1;
  const auto mark = [&](size_t column, u8 shape, bool is_bright) {
    Cell& cell = cells[column];
    if (shape >= kHead || (is_bright && cell.shape != kHead))
      cell = {shape, is_bright};
    else if (cell.shape < kHead)
      cell.shape |= shape;
  };
  const auto trace = [&](size_t index, size_t lane) {
    const Arrow& arrow = arrows_[index];
    if (row < arrow.top() || row > arrow.bottom()) return;
    const size_t column = head - kHeadWidth - lane;
    const bool is_end = row == arrow.from || row == arrow.to;
    const u8 shape = (row > arrow.top()) * kUp | (row < arrow.bottom()) * kDown | is_end * kRight;
    mark(column, arrow.from == arrow.to ? u8{kLoop} : shape, index == bright);
    for (size_t i = column + 1; is_end && i <= head; ++i)
      mark(i, i == head && row == arrow.to ? kHead : kLeft | kRight, index == bright);
  };

  for (size_t lane = 0; lane < lanes_.size(); ++lane)
    if (const auto index = arrow_in(lane, row, row); index && index != bright) trace(*index, lane);
  for (auto [end, last] = without_lane_.equal_range(row); end != last; ++end) {
    const Arrow& arrow = arrows_[end->second];
    if (row == arrow.to) mark(head, kHead, false);
    if (row == arrow.from) mark(head - 1, arrow.to < row ? kGoesUp : kGoesDown, false);
  }
  if (bright) trace(*bright, std::min(lane_of_[*bright], lanes_.size()));

  for (const Cell& cell : cells)
    line.add(unicode_ ? kUnicode[cell.shape] : kAscii.substr(cell.shape, 1),
             cell.shape == 0  ? Tone::kPlain
             : cell.is_bright ? Tone::kArrow
                              : Tone::kDim);
}

}  // namespace bt::text
