#pragma once

#include <optional>

#include "base/text_buffer.h"
#include "views/script/script.h"

namespace bt::script {

// The text of one batch of records. Pages are made in any order, so what depends on earlier lines
// is left as a gap, to be filled when the page is written.
struct Page {
  struct Gap {
    enum class Kind : u8 {
      kTime,     // `value` is shown relative to an earlier time
      kPadding,  // blanks, after a text of `value` bytes, up to the widest such text so far
    };
    size_t position;
    Kind kind;
    u64 value;
  };

  TextBuffer text;
  std::vector<Gap> gaps;

  void leave_gap(Gap::Kind kind, u64 value) { gaps.push_back({text.size(), kind, value}); }
};

void print_time(u64 time, bool nanoseconds, TextBuffer& out);

// Takes the pages in order.
class PageWriter {
 public:
  explicit PageWriter(const ScriptOptions& options) : options_(options) {}

  // Writes the page to standard output, and empties it.
  void write(Page& page);

 private:
  void fill(const Page::Gap& gap);

  const ScriptOptions& options_;
  TextBuffer filled_;
  std::optional<u64> base_time_;
  u64 widest_ = 0;
};

}  // namespace bt::script
