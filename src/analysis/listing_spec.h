#pragma once

#include <optional>
#include <string>

#include "base/types.h"

namespace bt::analysis {

// FUNC[@FILE][:N[-M|+K]] or FILE[:N[-M|+K]], or any label of a report.
struct ListingSpec {
  std::string name;  // of a function or a file: only the debug information can tell

  u32 first = 0;  // a function's lines count from 0, a file's from 1
  u32 last = UINT32_MAX;

  // Throws Error.
  static ListingSpec parse(std::string_view text);
  bool looks_like_file() const;
};

}  // namespace bt::analysis
