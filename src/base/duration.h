#pragma once

#include <optional>
#include <string>

#include "base/types.h"

namespace bt {

// With three digits, such as "840 ns", "12.5 us" or "2.00 s".
std::string duration_text(u64 nanoseconds);
// A number and then ns, us, ms or s; in nanoseconds.
std::optional<u64> parse_duration(std::string_view text);

}  // namespace bt
