#include "views/text/styled_line.h"

#include "binary/names/spelling.h"

namespace bt::text {

std::string Appearance::name(std::string_view whole) const {
  return short_names ? names::shortened_name(whole) : std::string(whole);
}

StyledLine& StyledLine::add(std::string_view text, Tone tone) {
  if (text.empty()) return *this;
  text_ += text;
  if (runs_.empty() || runs_.back().tone != tone) runs_.push_back({0, tone});
  runs_.back().end = text_.size();
  return *this;
}

StyledLine& StyledLine::add(const StyledLine& other) {
  other.for_each([this](std::string_view text, Tone tone) { add(text, tone); });
  return *this;
}

void StyledLine::trim_end() {
  text_.erase(text_.find_last_not_of(' ') + 1);
  while (runs_.size() > 1 && runs_[runs_.size() - 2].end >= text_.size()) runs_.pop_back();
  if (!runs_.empty()) runs_.back().end = text_.size();
}

void StyledLine::print(bool colour, TextBuffer& out) const {
  for_each([&](std::string_view text, Tone tone) { print_in_tone(text, tone, colour, out); });
  out << '\n';
}

void print_in_tone(std::string_view text, Tone tone, bool colour, TextBuffer& out) {
  constexpr std::string_view kCodes[] = {"", "2", "1", "31", "32", "36", "33"};
  if (!colour || tone == Tone::kPlain || text.empty())
    out << text;
  else
    out << "\x1b[" << kCodes[static_cast<size_t>(tone)] << 'm' << text << "\x1b[m";
}

}  // namespace bt::text
