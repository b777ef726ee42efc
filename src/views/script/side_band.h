#pragma once

#include "views/script/page.h"

namespace bt::script {

// Prints a record that is not a sample, if its kind was asked for. Throws Error if it is damaged.
void print_side_band(const stream::Item& item, const ScriptOptions& options, Page& page);

// The fields that every line can begin with: who, where and when.
void print_line_start(const stream::Item& item, const perfdata::SampleIdentity& identity,
                      const ScriptOptions& options, Page& page);

// Whether the samples of the item's event are followed by their call chains.
bool shows_call_chain(const stream::Item& item, const ScriptOptions& options);

}  // namespace bt::script
