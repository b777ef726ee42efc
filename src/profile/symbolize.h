#pragma once

#include "base/progress.h"
#include "profile/profile.h"

namespace bt::profile {

struct SymbolizeOptions {
  // Without inlines, a location has one frame: its linker symbol, at the innermost line.
  bool inlines = true;
  bool lines = true;
  bool demangle = true;

  bool needs_debug_info() const { return inlines || lines; }
};

// Fills in, or replaces, the profile's places, frames and texts.
void symbolize(Profile& profile, const SymbolizeOptions& options, Progress& progress);

}  // namespace bt::profile
