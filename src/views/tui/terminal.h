#pragma once

#include <cstdio>
#include <optional>

#include "views/tui/canvas.h"
#include "views/tui/key.h"

struct screen;

namespace bt::tui {

// The screen and the keyboard, through ncurses. It gives the terminal back as it was when it ends,
// and also when a signal ends the program. One thread uses it.
class Terminal {
 public:
  // Whether there is a keyboard, and a terminal that can place its cursor.
  static bool is_usable();

  // Throws Error.
  explicit Terminal(bool colour);
  Terminal(const Terminal&) = delete;
  ~Terminal() { close(); }

  Canvas blank_canvas() const;
  void show(const Canvas& canvas) const;
  // Nothing if no key comes in time.
  std::optional<Key> read_key(int milliseconds) const;
  bool has_hung_up() const;
  void close();

 private:
  std::FILE* keyboard_ = nullptr;
  screen* screen_ = nullptr;
  bool colour_ = false;
};

}  // namespace bt::tui
