#pragma once

#include <string>
#include <vector>

#include "base/types.h"

namespace bt::source {

// A file's lines, numbered from 1 as compilers number them: LF, CRLF and a lone CR each end one.
class Text {
 public:
  Text() = default;
  explicit Text(std::string bytes);

  // As stored.
  std::string_view bytes() const { return bytes_; }
  u32 line_count() const { return starts_.size(); }
  // Valid UTF-8 that is safe to show: tabs are expanded, stray bytes are read as Latin-1, and
  // control characters are escaped. Empty for a line that the file does not have.
  std::string line(u64 number) const;

 private:
  std::string_view content() const { return from_utf16_.empty() ? bytes_ : from_utf16_; }

  std::string bytes_;
  std::string from_utf16_;
  std::vector<u32> starts_;
};

}  // namespace bt::source
