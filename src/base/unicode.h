#pragma once

#include <string>

#include "base/types.h"

namespace bt {

// Takes one character off UTF-8 `text`, which must not be empty. A byte that starts no valid
// sequence is read as Latin-1.
u32 take_character(std::string_view& text);

void append_utf8(u32 code, std::string& text);

}  // namespace bt
