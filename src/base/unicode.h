#pragma once

#include <string>

#include "base/types.h"

namespace bt {

// Takes one character off UTF-8 `text`, which must not be empty. A byte that starts no valid
// sequence is read as Latin-1.
u32 take_character(std::string_view& text);

void append_utf8(u32 code, std::string& text);

// At most `size` bytes of it, which end with a whole character.
std::string_view cut_to(std::string_view text, size_t size);

// These reorder the text around them, so that it reads as other text than it is.
inline bool changes_direction(u32 code) {
  return (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

}  // namespace bt
