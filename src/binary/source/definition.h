#pragma once

#include <optional>
#include <set>

#include "binary/source/finder.h"
#include "binary/source/text.h"
#include "binary/symbols/dwarf/function.h"

namespace bt::source {

// A function of the source, with copies that the compiler made of it, inlined or not.
struct Definition {
  std::string name;  // printable
  const symbols::dwarf::SourceFile* file = nullptr;
  u32 first_line = 0;  // 0 if unknown
  std::vector<symbols::dwarf::DieRef> copies;
};

// Where a function's text is.
struct Extent {
  const File* file = nullptr;  // null if the debug information places it nowhere
  u32 first_line = 0;
  u32 last_line = 0;
  std::set<u32> with_code;
};

Extent extent_of(const symbols::Object& object, const Definition& definition, Finder& finder);

// The line of the brace that closes a function, in a language of C's family. DWARF does not say
// where a function ends, and its last line with code may be early, or belong to a neighbour.
// Nothing if no body opens by `last_code_line`, as when a macro makes the function.
std::optional<u32> closing_line(const Text& text, u32 first_line, u32 last_code_line);

}  // namespace bt::source
