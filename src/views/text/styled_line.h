#pragma once

#include <string>
#include <vector>

#include "base/text_buffer.h"

namespace bt::text {

// What a piece of text means to the eye. Each kind of display has its own colours for these.
enum class Tone : u8 { kPlain, kDim, kTitle, kHot, kWarm, kArrow, kWarning };

// perf's limits: red from 5%, green from 0.5%.
inline Tone tone_of_percent(double percent) {
  return percent >= 5 ? Tone::kHot : percent >= 0.5 ? Tone::kWarm : Tone::kPlain;
}

// What the reader's display can do, and how they like it.
struct Appearance {
  bool colour = false;
  bool unicode = false;
  bool short_names = false;

  std::string name(std::string_view whole) const;
};

// Printable text that a terminal and the terminal UI both show.
class StyledLine {
 public:
  struct Run {
    size_t end;
    Tone tone;
  };

  StyledLine() = default;
  explicit StyledLine(std::string_view text, Tone tone = Tone::kPlain) { add(text, tone); }

  StyledLine& add(std::string_view text, Tone tone = Tone::kPlain);
  StyledLine& add(const StyledLine& other);
  StyledLine& add_blanks(size_t count) { return add(std::string(count, ' ')); }
  void trim_end();

  const std::string& text() const { return text_; }
  // Calls `visit(text, tone)` for each piece.
  template <class Visit>
  void for_each(const Visit& visit) const {
    size_t start = 0;
    for (const Run& run : runs_) {
      visit(std::string_view(text_).substr(start, run.end - start), run.tone);
      start = run.end;
    }
  }
  // With a line end.
  void print(bool colour, TextBuffer& out) const;

 private:
  std::string text_;
  std::vector<Run> runs_;
};

void print_in_tone(std::string_view text, Tone tone, bool colour, TextBuffer& out);

}  // namespace bt::text
