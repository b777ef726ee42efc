#pragma once

#include "views/script/page.h"

namespace bt::script {

// Prints a record that is not a sample, if its kind was asked for. Throws Error if it is damaged.
void print_side_band(const stream::Item& item, const ScriptOptions& options, Page& page);

}  // namespace bt::script
