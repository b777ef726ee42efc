#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/types.h"

namespace bt::analysis {

// What a user may call a function: its name with or without scopes, template arguments or
// parameters, or shortened as a terminal shows it.
class NamePattern {
 public:
  explicit NamePattern(std::string_view typed);

  // The last part of the name, without arguments. Every match contains it.
  const std::string& bare() const { return bare_; }
  bool matches(std::string_view name) const;

 private:
  std::string typed_;
  std::string bare_;
};

// The few of `names` that the user may have meant, as "; did you mean a, b?"; or empty.
std::string near_matches(std::string_view typed, const std::set<std::string_view>& names);

}  // namespace bt::analysis
