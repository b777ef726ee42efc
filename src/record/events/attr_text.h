#pragma once

#include "perfdata/attr.h"

namespace bt::record {

// The fields that are not 0, one a line, under the names that `perf record -vv` gives them.
std::string attr_text(const perfdata::Attr& attr);

}  // namespace bt::record
