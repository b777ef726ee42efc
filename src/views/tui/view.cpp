#include "views/tui/view.h"

#include "base/error.h"
#include "base/text.h"

namespace bt::tui {

void Screens::close() {
  closed_ = std::move(views_.back());
  views_.pop_back();
}

void Screens::handle(const Key& key) {
  if (key.code == Key::kResize) return;
  message_.clear();
  try {
    if (key.code == 'q' && !takes_text())
      close();
    else if ((key.code == '?' || key.code == Key::kHelp) && !views_.back()->help().empty())
      open_help();
    else
      views_.back()->handle(key, *this);
  } catch (const Error& error) {
    message_ = error.what();
  }
  closed_.reset();
}

void Screens::open_help() {
  constexpr View::Help kEverywhere[] = {{"Up Down, k j", "Move; also the mouse and its wheel"},
                                        {"PgUp PgDn, g G", "By a page; to the first or last row"},
                                        {"q", "Close this view, or quit"}};
  std::vector<StyledLine> lines;
  for (const std::span<const View::Help> part : {views_.back()->help(), {kEverywhere}})
    for (const View::Help& help : part)
      lines.push_back(
          StyledLine(fmt::format("  {:<16}", help.keys), Tone::kArrow).add(help.meaning));
  open(make_page("Keys", std::move(lines)));
}

void Screens::draw(Canvas& canvas) {
  if (empty()) return;
  Area area = canvas.area();
  const Area bottom = area.take_bottom(1);
  views_[views_.size() - 1 - takes_text()]->draw(canvas, area);
  canvas.put(bottom, message_.empty() ? views_.back()->footer()
                                      : StyledLine(printable(message_), Tone::kWarning));
}

}  // namespace bt::tui
