#pragma once

#include "analysis/pgo/executed_code.h"

namespace bt::analysis::pgo {

// The compiler that built some code. Each numbers the blocks of a line in its own way.
struct Producer {
  enum class Kind : u8 { kOther, kGcc, kLlvm, kGo };

  Kind kind = Kind::kOther;
  u32 version = 0;  // the major one, of GCC only

  static Producer of(const CountedFunction& function);
  // The one whose code ran most.
  static Producer of_most(std::span<const CountedFunction> functions);

  auto operator<=>(const Producer&) const = default;
};

}  // namespace bt::analysis::pgo
