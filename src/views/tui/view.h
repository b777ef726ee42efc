#pragma once

#include <functional>
#include <memory>

#include "views/tui/canvas.h"
#include "views/tui/key.h"

namespace bt::tui {

class Screens;

// One screen of the UI, or a prompt over one.
class View {
 public:
  struct Help {
    std::string_view keys;
    std::string_view meaning;
  };

  virtual ~View() = default;
  // The bottom row is not in the area: it shows footer(), or a message.
  virtual void draw(Canvas& canvas, Area area) = 0;
  virtual StyledLine footer() const = 0;
  // An Error that it throws becomes a message.
  virtual void handle(const Key& key, Screens& screens) = 0;
  virtual std::span<const Help> help() const { return {}; }
  // A prompt leaves the view below in sight, and gets every key.
  virtual bool is_prompt() const { return false; }
};

// The views that are open, each over the one that it came from.
class Screens {
 public:
  void open(std::unique_ptr<View> view) { views_.push_back(std::move(view)); }
  // The view lives until its handle() returns.
  void close();
  bool empty() const { return views_.empty(); }
  void say(std::string message) { message_ = std::move(message); }

  void handle(const Key& key);
  void draw(Canvas& canvas);

 private:
  bool takes_text() const { return views_.back()->is_prompt(); }
  void open_help();

  std::vector<std::unique_ptr<View>> views_;
  std::unique_ptr<View> closed_;
  std::string message_;
};

// Text to read. Long lines are wrapped.
std::unique_ptr<View> make_page(std::string title, std::vector<StyledLine> lines);
std::unique_ptr<View> make_page(std::string title, std::string_view text);

// Asks for a line of text, which Enter hands to `accept`.
std::unique_ptr<View> make_prompt(std::string question,
                                  std::function<void(const std::string&, Screens&)> accept);

// For a footer: "key meaning" pairs, separated by commas.
StyledLine key_hints(std::string_view hints);

}  // namespace bt::tui
