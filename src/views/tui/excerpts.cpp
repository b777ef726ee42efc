#include "views/tui/excerpts.h"

#include <set>

#include "views/text/annotation_sheet.h"

namespace bt::tui {
namespace {

using analysis::LineNumbering;

constexpr size_t kLanes = 5;
constexpr int kGutterWidth = kLanes + 3;

struct Place {
  const Document* document;
  size_t row;

  static Place of(const Point& point) { return {point.document, point.row}; }
  bool operator==(const Place&) const = default;
  bool operator<(const Place& other) const {
    return std::pair(document->order, row) < std::pair(other.document->order, other.row);
  }
  bool follows(const Place& other) const { return *this == Place{other.document, other.row + 1}; }
};

// The rows to show. Each run of them takes one more, for its title.
class Choice {
 public:
  const std::set<Place>& places() const { return places_; }
  bool has(const Point& point) const { return places_.contains(Place::of(point)); }

  // Adds the rows within `radius` of the points, if all then fits in `height`.
  bool add(std::initializer_list<const Point*> points, size_t radius, size_t height) {
    std::set<Place> more = places_;
    for (const Point* point : points)
      for (size_t row = point->row - std::min(point->row, radius);
           row <= point->row + radius && row < point->document->size(); ++row)
        more.insert({point->document, row});
    if (height_of(more) > height) return false;
    places_ = std::move(more);
    return true;
  }

 private:
  static size_t height_of(const std::set<Place>& places) {
    size_t height = places.size();
    const Place* above = nullptr;
    for (const Place& place : places) {
      height += !above || !place.follows(*above);
      above = &place;
    }
    return height;
  }

  std::set<Place> places_;
};

// `points` gets those that are in sight, the most important first.
Choice choose_rows(const Scene& scene, size_t height, std::vector<const Point*>& points) {
  Choice choice;
  points = {&scene.here};
  if (scene.arrow) points.insert(points.end(), {&scene.arrow->from, &scene.arrow->to});
  const size_t current = points.size();
  for (const Point* point : points) choice.add({point}, 0, height);
  for (const PointArrow& arrow : scene.earlier) {
    // The arrow before this one goes before any context.
    const size_t room = points.size() == current ? height : height * 2 / 3;
    if (!choice.add({&arrow.from, &arrow.to}, 0, room)) break;
    points.insert(points.end(), {&arrow.from, &arrow.to});
  }
  for (size_t radius = 1; radius <= height; ++radius) {
    bool grew = false;
    for (size_t i = 0; i < points.size(); ++i)
      grew |= choice.add({points[i]}, i < current ? radius : radius / 2, height) && i < current;
    if (!grew) break;
  }
  return choice;
}

class Sheet {
 public:
  Sheet(const Scene& scene, const ExcerptStyle& style, size_t height)
      : scene_(scene), style_(style) {
    const bool has_notes = scene.arrow && !scene.notes.empty();
    choice_ = choose_rows(scene, height - std::min<size_t>(height, has_notes), points_);
    const Place* above = nullptr;
    for (const Place& place : choice_.places()) {
      if (!above || !place.follows(*above)) add_title(place);
      // The notes stand on the arrow, next to the line that jumps.
      const bool jumps = has_notes && place == Place::of(scene.arrow->from);
      const bool goes_up = jumps && Place::of(scene.arrow->to) < place;
      if (goes_up) add_notes();
      add_code(place);
      if (jumps && !goes_up) add_notes();
      above = &place;
    }
  }

  void draw(Canvas& canvas, const Area& area) const {
    std::vector<text::ArrowGutter::Arrow> arrows;
    const auto add = [&](const PointArrow& arrow) {
      if (!choice_.has(arrow.from) || !choice_.has(arrow.to)) return false;
      const text::ArrowGutter::Arrow rows{row_of_.at(Place::of(arrow.from)),
                                          row_of_.at(Place::of(arrow.to))};
      if (std::ranges::count(arrows, rows) == 0) arrows.push_back(rows);
      return true;
    };
    std::optional<size_t> bright;
    if (scene_.arrow && add(*scene_.arrow)) bright = 0;
    for (const PointArrow& arrow : scene_.earlier) add(arrow);
    const text::ArrowGutter gutter(std::move(arrows), kLanes, style_.appearance.unicode);

    for (int y = 0; y < std::min<int>(area.height, rows_.size()); ++y) {
      const Row& row = rows_[y];
      Area place = area.row(y);
      StyledLine margin;
      gutter.draw(y, bright, margin.add_blanks(kGutterWidth - gutter.width()));
      canvas.put(place.take_left(kGutterWidth), margin);
      canvas.put(place.take_left(row.number.text().size()), row.number, row.is_here);
      canvas.put(place, row.is_title ? ruled(row.text, place.width) : row.text, row.is_here,
                 row.number.text().empty() ? 0 : style_.skipped);
    }
  }

 private:
  struct Row {
    StyledLine number;
    StyledLine text;
    bool is_title = false;
    bool is_here = false;
  };

  StyledLine ruled(StyledLine title, int width) const {
    for (int used = static_cast<int>(title.text().size()); used < width; ++used)
      title.add(style_.appearance.unicode ? "─" : "-", Tone::kDim);
    return title;
  }

  void add_title(const Place& start) {
    Place end = start;
    while (choice_.places().contains(end)) ++end.row;
    std::map<size_t, std::string_view> by_row;
    for (const Point* point : points_)
      if (!(Place::of(*point) < start) && Place::of(*point) < end)
        by_row.try_emplace(point->row, point->function);
    StyledLine title(" " + start.document->name + " ", Tone::kWarm);
    std::set<std::string_view> named;
    for (const auto& [row, function] : by_row)
      if (named.insert(function).second)
        title.add(named.size() > 1 ? ", " : " ").add(function, Tone::kTitle);
    title.add(" ");
    rows_.push_back({.text = std::move(title), .is_title = true});
  }

  void add_notes() {
    rows_.push_back({.text = StyledLine(fmt::format(" ({})", scene_.notes), Tone::kArrow)});
  }

  // Only where a step has been is it known which function a line is in.
  std::string line_number(const Place& place) const {
    const size_t line = place.row + 1;
    std::string relative;
    u32 innermost = 0;
    for (const Point* point : points_)
      if (point->document == place.document && point->first_line > innermost &&
          point->first_line <= line && place.row <= point->row)
        relative = std::to_string(line - (innermost = point->first_line));
    return (style_.numbering != LineNumbering::kAbsolute ? fmt::format("{:>5}", relative) : "") +
           (style_.numbering != LineNumbering::kRelative ? fmt::format("{:>6}", line) : "") + "  ";
  }

  void add_code(const Place& place) {
    const Document& document = *place.document;
    const bool is_end = scene_.arrow && (place == Place::of(scene_.arrow->from) ||
                                         place == Place::of(scene_.arrow->to));
    Row row{.is_here = place == Place::of(scene_.here)};
    const Tone number_tone = is_end ? Tone::kArrow : Tone::kDim;
    if (document.file) {
      row.number.add(line_number(place), number_tone);
      row.text.add(document.file->text.line(place.row + 1), is_end ? Tone::kTitle : Tone::kPlain);
    } else if (!document.code.empty()) {
      row.number.add(fmt::format("{:>7x}: ", document.code[place.row].address), number_tone);
      row.text = text::instruction_text(document.code[place.row], style_.appearance);
    } else {
      row.text.add("   " + document.only_row);
    }
    row_of_[place] = rows_.size();
    rows_.push_back(std::move(row));
  }

  const Scene& scene_;
  const ExcerptStyle& style_;
  std::vector<const Point*> points_;
  Choice choice_;
  std::vector<Row> rows_;
  std::map<Place, size_t> row_of_;
};

}  // namespace

void draw_excerpts(Canvas& canvas, const Area& area, const Scene& scene,
                   const ExcerptStyle& style) {
  Sheet(scene, style, area.height).draw(canvas, area);
}

}  // namespace bt::tui
