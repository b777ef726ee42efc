#pragma once

#include <string>

namespace bt::analysis {

// A long C++ or Rust name without its return type and anonymous namespaces, and with its template
// arguments and parameters folded: `std::vector<...>::push_back(...)`. Short names stay as they
// are.
std::string shortened_name(std::string_view name);

}  // namespace bt::analysis
