#pragma once

#include <optional>

#include "source/text.h"

namespace bt::source {

// The line of the brace that closes a function, in a language of C's family. DWARF does not say
// where a function ends, and its last line with code may be early, or belong to a neighbour.
// Nothing if no body opens by `last_code_line`, as when a macro makes the function.
std::optional<u32> closing_line(const Text& text, u32 first_line, u32 last_code_line);

}  // namespace bt::source
