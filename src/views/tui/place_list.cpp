#include "views/tui/place_list.h"

#include "base/error.h"

namespace bt::tui {
namespace {

// A branch that was never taken has no frame of its own, so any of its function will do.
u32 frame_of_function(const profile::Profile& profile, const analysis::CodePlace& place) {
  const profile::Function* refused = nullptr;
  for (u32 number = 0; number < profile.frames.size(); ++number) {
    const profile::Frame& frame = profile.frames[number];
    if (!frame.function || frame.function == refused ||
        profile.texts[frame.name()] != place.function)
      continue;
    if (analysis::code_place_of(profile, frame).identity == place.identity) return number;
    refused = frame.function;
  }
  fail("{}", place.function.empty() ? "This code has no name, so its extent is unknown"
                                    : "That function has no samples, and took no branch");
}

}  // namespace

void PlaceList::assign(std::vector<Row> rows) {
  rows_ = std::move(rows);
  cursor_ = {};
  const auto first = std::ranges::find_if(rows_, [](const Row& row) { return row.place; });
  if (first != rows_.end()) cursor_.select(first - rows_.begin());
}

void PlaceList::draw(Canvas& canvas, const Area& area) {
  cursor_.draw(canvas, area, rows_.size(), [this](size_t row) { return rows_[row].text; });
}

void PlaceList::handle(const Key& key, Session& session, Screens& screens) {
  if (key.code == Key::kEscape) return screens.close();
  if (rows_.empty() || cursor_.move(key, rows_.size()) || cursor_.scroll_sideways(key)) return;
  const std::optional<size_t> clicked = cursor_.clicked(key, rows_.size());
  if (clicked && *clicked != cursor_.selected()) return cursor_.select(*clicked);
  if (!clicked && key.code != Key::kEnter && key.code != 'a') return;
  const analysis::CodePlace* place = selected()->place;
  if (!place) fail("This row has no place in the source");
  const profile::Profile& named = session.with_inlines();
  screens.open(make_annotation_view(session, named, frame_of_function(named, *place), place->line));
}

}  // namespace bt::tui
