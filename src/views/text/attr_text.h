#pragma once

#include <string>

#include "formats/perfdata/header.h"

namespace bt::text {

// The fields of an event that are set, as "name = value" pairs joined by commas. `equals` is what
// stands between name and value.
std::string describe_attr(const perfdata::Header& header, const perfdata::Event& event,
                          std::string_view equals);

}  // namespace bt::text
