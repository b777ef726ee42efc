#include "base/error.h"
#include "base/text.h"
#include "views/text/figures.h"
#include "views/tui/cursor.h"
#include "views/tui/screens.h"
#include "views/tui/view.h"

namespace bt::tui {
namespace {

using analysis::AnnotatedLine;
using text::AnnotationSheet;

constexpr int kMostHeadingRows = 3;

constexpr View::Help kAnnotationKeys[] = {
    {"Enter", "Open or close inlined code; on its name or on a call, annotate it; follow a jump"},
    {"E C", "Open or close all inlined code"},
    {"s", "Source, or source with instructions"},
    {"H, Tab", "The hottest row; the next hottest"},
    {"/ n", "Find a text; find it again"},
    {"p", "Percentages of the function, or of all samples"},
    {"u", "With or without the cost of the functions that are called"},
    {"#", "Absolute line numbers, relative ones, or both"},
    {"N", "Whole names, or short ones"},
    {"Left Right, h l", "Scroll sideways"},
    {"!", "The heading in full, with the paths that were tried"},
};

class AnnotationView final : public View {
 public:
  // `frame` is of Session::with_inlines().
  AnnotationView(Session& session, u32 frame, bool with_code, u32 line = 0) : session_(session) {
    const analysis::SampledFunction* function = session.annotator().function_of(frame);
    if (!function) fail("This code has no name, so its extent is unknown");
    annotation_ = session.annotator().annotate(*function);
    const perfdata::Event& event = session.profile().events[session.event()];
    style_ = {.event = event.name,
              .total = session.profile().totals[event.index],
              .children = session.plan().analysis.children,
              .software_branches = event.attr.has_software_branches(),
              .cycles_note = text::cycles_note(session.annotator().profile()),
              .numbering = session.settings().labels().numbering,
              .syntax = session.syntax(),
              .appearance = session.appearance()};
    if (with_code || !annotation_.has_lines()) try_code();
    lay_out();
    line ? go_to_line(line) : go_to(frame);
  }

  std::span<const Help> help() const override { return kAnnotationKeys; }

  void draw(Canvas& canvas, Area area) override {
    const std::vector<StyledLine> heading = whole_heading();
    for (int i = 0; i < std::min<int>(kMostHeadingRows, heading.size()); ++i)
      canvas.put(area.take_top(1), StyledLine(" ").add(heading[i]), i == 0);
    canvas.put(area.take_top(1), StyledLine(sheet_->column_names().text(), Tone::kTitle), false,
               cursor_.skipped());
    cursor_.draw(canvas, area, rows().size(), [this](size_t row) {
      return sheet_->line(row, rows()[cursor_.selected()].arrow);
    });
  }

  StyledLine footer() const override {
    return key_hints(shows_code_ ? "Enter follow, s source, Tab next hottest, ? keys, q back"
                                 : "Enter open, s instructions, Tab next hottest, ? keys, q back");
  }

  void handle(const Key& key, Screens& screens) override {
    if (key.code == Key::kEscape) return screens.close();
    if (key.code == '!') return screens.open(make_page("Notes", whole_heading()));
    if (rows().empty() || cursor_.move(key, rows().size()) || cursor_.scroll_sideways(key)) return;
    if (const std::optional<size_t> row = cursor_.clicked(key, rows().size())) {
      *row == cursor_.selected() ? enter(screens) : cursor_.select(*row);
    } else if (key.code == Key::kEnter || key.code == '+') {
      enter(screens);
    } else if (key.code == 'H' || key.code == Key::kTab || key.code == Key::kBackTab) {
      go_by_heat(key.code);
    } else if (key.code == '/') {
      screens.open(make_prompt("Find", [this](const std::string& text, Screens&) {
        sought_ = text;
        find_next();
      }));
    } else if (key.code == 'n') {
      find_next();
    } else if (key.code == 's') {
      switch_sheet();
    } else {
      change_style(key.code);
    }
  }

 private:
  const std::vector<AnnotationSheet::Row>& rows() const { return sheet_->rows(); }

  std::vector<StyledLine> whole_heading() const {
    std::vector<StyledLine> heading = sheet_->heading();
    if (!code_problem_.empty()) heading.emplace_back(printable(code_problem_), Tone::kWarning);
    return heading;
  }

  void try_code() {
    try {
      if (code_.empty()) code_ = disassemble(annotation_, style_.syntax, session_.finder());
      shows_code_ = true;
    } catch (const Error& error) {
      code_problem_ = error.what();
    }
  }

  void lay_out() {
    if (shows_code_)
      sheet_.emplace(annotation_, style_, code_);
    else
      sheet_.emplace(annotation_, style_, [this](const AnnotatedLine& line, size_t) {
        return toggled_.contains(&line) != all_open_;
      });
  }

  // To the line's hottest instruction, if those are shown.
  void go_to_line(u32 number) {
    std::optional<size_t> best;
    for (size_t i = 0; i < rows().size(); ++i)
      if (line_number_of(i) == number && rows()[i].depth == 0 &&
          (!best || rows()[i].period > rows()[*best].period))
        best = i;
    best ? cursor_.jump_to(*best) : go_by_heat('H');
  }

  void go_to(u32 frame) {
    const u32 line = session_.with_inlines().frames[frame].line;
    line ? go_to_line(line) : go_by_heat('H');
  }

  u32 line_number_of(size_t row) const {
    const AnnotationSheet::Subject& subject = rows()[row].subject;
    if (subject.instruction && !subject.instruction->origins.empty())
      return subject.instruction->origins[0].line;
    return subject.line ? subject.line->number : 0;
  }

  // The selected row, or the nearest above it, that is a line of the function itself.
  u32 selected_line_number() const {
    size_t row = cursor_.selected();
    while (row > 0 && (rows()[row].depth > 0 || !line_number_of(row))) --row;
    return line_number_of(row);
  }

  void go_by_heat(u32 key) {
    std::vector<size_t> order;
    for (size_t i = 0; i < rows().size(); ++i)
      if (rows()[i].period) order.push_back(i);
    if (order.empty()) return;
    std::ranges::stable_sort(order, std::greater(), [this](size_t i) { return rows()[i].period; });
    const size_t now = std::ranges::find(order, cursor_.selected()) - order.begin();
    const size_t step = key == Key::kBackTab ? order.size() - 1 : 1;
    cursor_.jump_to(order[key == 'H' || now == order.size() ? 0 : (now + step) % order.size()]);
  }

  void find_next() {
    for (size_t step = 1; step <= rows().size(); ++step)
      if (const size_t row = (cursor_.selected() + step) % rows().size();
          rows()[row].text.text().find(sought_) != std::string::npos)
        return cursor_.jump_to(row);
    fail("'{}' was not found", sought_);
  }

  void switch_sheet() {
    const u32 number = selected_line_number();
    if (!std::exchange(shows_code_, false)) try_code();
    if (!code_problem_.empty()) throw Error(code_problem_);
    lay_out();
    go_to_line(number);
  }

  void change_style(u32 key) {
    const u32 number = selected_line_number();
    if (key == 'p') style_.local = !style_.local;
    if (key == '#') style_.numbering = analysis::next_numbering(style_.numbering);
    if (key == 'N') style_.appearance.short_names = !style_.appearance.short_names;
    if (key == 'u' && !annotation_.function.children.samples) fail("There are no call chains");
    if (key == 'u') style_.children = !style_.children;
    const bool moves_rows = (key == 'E' || key == 'C') && !shows_code_;
    if (moves_rows) {
      all_open_ = key == 'E';
      toggled_.clear();
    }
    lay_out();
    if (moves_rows) go_to_line(number);
  }

  void enter(Screens& screens) {
    const AnnotationSheet::Row& row = rows()[cursor_.selected()];
    const AnnotationSheet::Subject subject = row.subject;
    if (row.target) {
      cursor_.jump_to(*row.target);
    } else if (subject.inlined) {
      if (!subject.inlined->frame) fail("That function has no samples here");
      screens.open(std::make_unique<AnnotationView>(session_, *subject.inlined->frame, false));
    } else if (subject.instruction && subject.instruction->is_direct()) {
      screens.open(
          std::make_unique<AnnotationView>(session_, frame_in(subject.instruction->target), true));
    } else if (subject.line && !subject.line->inlined.empty()) {
      if (!toggled_.erase(subject.line)) toggled_.insert(subject.line);
      lay_out();
    }
  }

  // A frame of the function that starts at an address.
  u32 frame_in(u64 address) const {
    const profile::Profile& profile = session_.with_inlines();
    for (size_t location = 0; location < profile.places.size(); ++location)
      if (const profile::Place& place = profile.places[location];
          profile.locations[location].object == annotation_.object && place.symbol &&
          place.address - place.symbol_offset == address)
        return place.first_frame + place.frame_count - 1;
    fail("That function has no samples");
  }

  Session& session_;
  analysis::Annotation annotation_;
  text::AnnotationStyle style_;
  std::vector<analysis::CodeLine> code_;
  std::string code_problem_;
  bool shows_code_ = false;
  bool all_open_ = false;
  absl::flat_hash_set<const AnnotatedLine*> toggled_;
  std::optional<AnnotationSheet> sheet_;
  Cursor cursor_;
  std::string sought_;
};

}  // namespace

std::unique_ptr<View> make_annotation_view(Session& session, const profile::Profile& profile,
                                           u32 frame, u32 line) {
  const u32 location = profile.frames[frame].location;
  const profile::Location& wanted = profile.locations[location];
  const profile::Profile& named = session.with_inlines();
  const auto same = std::ranges::find_if(named.locations, [&](const profile::Location& other) {
    return other.object == wanted.object && other.offset == wanted.offset &&
           other.is_return_address == wanted.is_return_address;
  });
  if (same == named.locations.end()) fail("This instruction has no samples");
  // With inlined frames or without, they agree counted from the outermost.
  const auto end_of = [](const profile::Place& place) {
    return place.first_frame + place.frame_count;
  };
  const u32 from_end = end_of(profile.places[location]) - frame;
  return std::make_unique<AnnotationView>(
      session, end_of(named.places[same - named.locations.begin()]) - from_end, false, line);
}

}  // namespace bt::tui
