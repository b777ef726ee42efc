#pragma once

#include "base/types.h"

namespace bt::analysis {

// A line is `file.c:1634`, or `function:5` counted from the function's first line, or both. One
// that lies outside its function's text has only the first form.
enum class LineNumbering : u8 { kAbsolute, kRelative, kBoth };

}  // namespace bt::analysis
