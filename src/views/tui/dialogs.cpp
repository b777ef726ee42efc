#include "base/text.h"
#include "views/tui/cursor.h"
#include "views/tui/view.h"

namespace bt::tui {
namespace {

class Page final : public View {
 public:
  Page(std::string title, std::vector<StyledLine> lines)
      : title_(std::move(title)), lines_(std::move(lines)) {}

  void draw(Canvas& canvas, Area area) override {
    canvas.put(area.take_top(1), StyledLine(" " + title_), true);
    wrap(std::max(area.width, 8));
    cursor_.draw(canvas, area, rows_.size(), [this](size_t row) { return rows_[row]; });
  }

  StyledLine footer() const override { return key_hints("q back"); }

  void handle(const Key& key, Screens& screens) override {
    if (!cursor_.move(key, rows_.size()) && (key.code == Key::kEscape || key.code == Key::kEnter))
      screens.close();
  }

 private:
  void wrap(int width) {
    rows_.clear();
    for (const StyledLine& line : lines_) {
      rows_.emplace_back();
      int used = 0;
      line.for_each([&](std::string_view text, Tone tone) {
        for (std::string_view rest = text; !rest.empty(); text = rest, ++used) {
          if (used == width) rows_.emplace_back(), used = 0;
          take_character(rest);
          rows_.back().add(text.substr(0, text.size() - rest.size()), tone);
        }
      });
    }
  }

  std::string title_;
  std::vector<StyledLine> lines_;
  std::vector<StyledLine> rows_;
  Cursor cursor_;
};

class Prompt final : public View {
 public:
  Prompt(std::string question, std::function<void(const std::string&, Screens&)> accept)
      : question_(std::move(question)), accept_(std::move(accept)) {}

  bool is_prompt() const override { return true; }
  void draw(Canvas&, Area) override {}

  StyledLine footer() const override {
    return StyledLine(question_ + ": ", Tone::kTitle).add(answer()).add("_", Tone::kArrow);
  }

  void handle(const Key& key, Screens& screens) override {
    if (key.code == Key::kEnter || key.code == Key::kEscape) screens.close();
    if (key.code == Key::kEnter) accept_(answer(), screens);
    if (key.code == Key::control('u')) typed_.clear();
    if (key.code == Key::kBackspace && !typed_.empty()) typed_.pop_back();
    if (key.code >= ' ' && key.code != Key::kBackspace && key.code < Key::kUp)
      typed_.push_back(key.code);
  }

 private:
  std::string answer() const {
    std::string text;
    for (const u32 code : typed_) append_utf8(code, text);
    return text;
  }

  std::string question_;
  std::function<void(const std::string&, Screens&)> accept_;
  std::vector<u32> typed_;
};

}  // namespace

std::unique_ptr<View> make_page(std::string title, std::vector<StyledLine> lines) {
  return std::make_unique<Page>(std::move(title), std::move(lines));
}

std::unique_ptr<View> make_page(std::string title, std::string_view text) {
  std::vector<StyledLine> lines;
  while (!text.empty()) lines.emplace_back(take_line(text));
  return make_page(std::move(title), std::move(lines));
}

std::unique_ptr<View> make_prompt(std::string question,
                                  std::function<void(const std::string&, Screens&)> accept) {
  return std::make_unique<Prompt>(std::move(question), std::move(accept));
}

StyledLine key_hints(std::string_view hints) {
  StyledLine line;
  for (std::string_view hint : split(hints, ",")) {
    line.add(" ").add(take_word(hint), Tone::kTitle);
    line.add(hint, Tone::kDim).add(" ");
  }
  return line;
}

}  // namespace bt::tui
