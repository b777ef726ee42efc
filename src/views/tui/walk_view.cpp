#include "base/error.h"
#include "views/tui/cursor.h"
#include "views/tui/excerpts.h"
#include "views/tui/screens.h"
#include "views/tui/view.h"

namespace bt::tui {
namespace {

constexpr int kWidthForTwoColumns = 110;
constexpr size_t kStepsRemembered = 24;

constexpr View::Help kWalkKeys[] = {
    {"Up Down", "Step along the chain"},
    {"Left Right, h l",
     "Take another side of the nearest fork; in a trace, go to this branch again"},
    {"s", "Source or instructions"},
    {"a", "Annotate this function"},
    {"/ n", "Find a step by its text; find the next"},
    {"< >", "Scroll the code sideways"},
    {"#", "Absolute line numbers, relative ones, or both"},
    {"!", "The note in the bottom row, in full"},
};

class WalkView final : public View {
 public:
  WalkView(Session& session, std::unique_ptr<Route> route)
      : session_(session),
        route_(std::move(route)),
        style_{session.settings().labels().numbering, session.appearance()},
        documents_(route_->profile(), session.finder(), session.syntax(), style_.appearance) {
    cursor_.jump_to(route_->start());
  }

  std::span<const Help> help() const override { return kWalkKeys; }

  void draw(Canvas& canvas, Area area) override {
    canvas.put(area.take_top(1),
               StyledLine(fmt::format(" {}/{}  {}", cursor_.selected() + 1, route_->size(),
                                      route_->title())),
               true);
    const Area remark = area.take_bottom(1);
    if (area.width >= kWidthForTwoColumns) {
      draw_chain(canvas, area.take_left(area.width * 2 / 5), true);
      const Area rule = area.take_left(1);
      for (int y = 0; y < rule.height; ++y)
        canvas.put(rule.row(y), StyledLine(style_.appearance.unicode ? "│" : "|", Tone::kDim));
    } else {
      draw_chain(canvas, area.take_top(std::min<size_t>(area.height / 3, route_->size())), false);
    }

    const std::optional<Scene> scene = make_scene();
    if (scene) draw_excerpts(canvas, area, *scene, style_);
    note_ = note_on(scene);
    canvas.put(remark, note_.text().empty() && remark.width < kWidthForTwoColumns ? sides_in_a_row()
                                                                                  : note_);
  }

  StyledLine footer() const override {
    const std::string turning(route_->turning(cursor_.selected()));
    return key_hints(fmt::format("Up/Down step, {}, s {}, a annotate, ? keys, q back",
                                 turning.empty() ? "" : "Left/Right " + turning,
                                 prefers_code_ ? "source" : "asm"));
  }

  void handle(const Key& key, Screens& screens) override {
    constexpr int kScrollStep = 8;
    if (cursor_.move(key, route_->size())) return;
    if (const std::optional<size_t> row = cursor_.clicked(key, route_->size()))
      cursor_.select(*row);
    if (key.motion() == Key::kLeft || key.motion() == Key::kRight)
      cursor_.select(route_->turn(cursor_.selected(), key.motion() == Key::kLeft));
    if (key.code == 's') prefers_code_ = !prefers_code_;
    if (key.code == '#') style_.numbering = analysis::next_numbering(style_.numbering);
    if (key.code == '<') style_.skipped = std::max(0, style_.skipped - kScrollStep);
    if (key.code == '>') style_.skipped += kScrollStep;
    if (key.code == 'a') annotate(screens);
    if (key.code == 'n') find_next();
    if (key.code == '/')
      screens.open(make_prompt("Find", [this](const std::string& text, Screens&) {
        sought_ = text;
        find_next();
      }));
    if (key.code == '!') screens.open(make_page("Note", std::vector{note_}));
    if (key.code == Key::kEscape) screens.close();
  }

 private:
  void draw_chain(Canvas& canvas, Area area, bool with_sides) {
    const std::vector<StyledLine> sides = route_->sides(cursor_.selected());
    if (with_sides && !sides.empty()) {
      Area below = area.take_bottom(std::min<int>(sides.size() + 1, area.height / 3));
      canvas.put(below.take_top(1), StyledLine(" The sides of the nearest fork:", Tone::kTitle));
      const int taken = taken_among(sides);
      const int first = std::max(0, taken + 1 - below.height);
      for (int y = 0; y < below.height; ++y) canvas.put(below.row(y), sides[first + y]);
    }
    cursor_.draw(canvas, area, route_->size(), [this](size_t i) { return route_->step(i).text; });
  }

  static int taken_among(const std::vector<StyledLine>& sides) {
    return std::ranges::find_if(sides, [](const auto& side) { return side.text()[0] == '>'; }) -
           sides.begin();
  }

  // Where there is no room for the list.
  StyledLine sides_in_a_row() const {
    const std::vector<StyledLine> sides = route_->sides(cursor_.selected());
    if (sides.empty()) return {};
    const size_t taken = taken_among(sides);
    return StyledLine(fmt::format(" Side {} of {}; the next:", taken + 1, sides.size()), Tone::kDim)
        .add(sides[(taken + 1) % sides.size()]);
  }

  PointArrow arrow_of(const Hop& hop) {
    return {documents_.point_of(hop.from, prefers_code_),
            documents_.point_of(hop.to, prefers_code_)};
  }

  // A step that is no place, such as a gap, leaves the last place in sight.
  std::optional<Scene> make_scene() {
    const size_t selected = cursor_.selected();
    std::optional<Scene> scene;
    for (size_t back = 0; back <= std::min(selected, kStepsRemembered); ++back) {
      const Step step = route_->step(selected - back);
      if (!step.spot) continue;
      std::optional<PointArrow> arrow;
      if (step.hop) arrow = arrow_of(*step.hop);
      if (!scene) scene = Scene{documents_.point_of(*step.spot, prefers_code_)};
      if (arrow && back > 0 && step.hop != route_->step(selected - back + 1).hop)
        scene->earlier.push_back(*arrow);
      if (arrow && back == 0) {
        scene->arrow = arrow;
        scene->notes = step.hop->notes;
      }
    }
    return scene;
  }

  StyledLine note_on(const std::optional<Scene>& scene) const {
    std::vector<const Point*> points;
    if (scene) points = {&scene->here};
    if (scene && scene->arrow)
      points.insert(points.end(), {&scene->arrow->from, &scene->arrow->to});
    for (const Point* point : points)
      if (!point->problem.empty()) return StyledLine(" " + point->problem, Tone::kWarning);
    const std::string remark = route_->step(cursor_.selected()).remark;
    return StyledLine(remark.empty() ? "" : " " + remark, Tone::kDim);
  }

  void annotate(Screens& screens) {
    const std::optional<Spot> spot = route_->step(cursor_.selected()).spot;
    if (!spot) fail("This step is in no function");
    screens.open(make_annotation_view(session_, route_->profile(), spot->frame));
  }

  void find_next() {
    const size_t found = route_->find(sought_, cursor_.selected() + 1);
    if (found == route_->size()) fail("No later step has '{}'", sought_);
    cursor_.jump_to(found);
  }

  Session& session_;
  std::unique_ptr<Route> route_;
  ExcerptStyle style_;
  Documents documents_;
  Cursor cursor_;
  bool prefers_code_ = false;
  StyledLine note_;
  std::string sought_;
};

}  // namespace

std::unique_ptr<View> make_walk_view(Session& session, std::unique_ptr<Route> route) {
  return std::make_unique<WalkView>(session, std::move(route));
}

}  // namespace bt::tui
