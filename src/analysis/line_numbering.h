#pragma once

#include "base/types.h"

namespace bt::analysis {

// A line is `file.c:1634`, or `function:5` counted from the function's first line, or both. One
// that lies outside its function's text has only the first form.
enum class LineNumbering : u8 { kAbsolute, kRelative, kBoth };

inline std::string_view name_of(LineNumbering numbering) {
  constexpr std::string_view kNames[] = {"absolute", "relative", "both"};
  return kNames[static_cast<size_t>(numbering)];
}

inline LineNumbering next_numbering(LineNumbering numbering) {
  return static_cast<LineNumbering>((static_cast<int>(numbering) + 1) % 3);
}

}  // namespace bt::analysis
