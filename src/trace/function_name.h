#pragma once

#include "names/pattern.h"

namespace bt::trace {

inline std::vector<u64> entries_of_function(const symbols::Object& object, std::string_view name) {
  return names::entries_of_function(object, names::NamePattern(name));
}

}  // namespace bt::trace
