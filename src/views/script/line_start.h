#pragma once

#include "views/script/page.h"

namespace bt::script {

// The fields that every line can begin with: who, where and when.
void print_line_start(const stream::Item& item, const perfdata::SampleIdentity& identity,
                      const ScriptOptions& options, Page& page);

// Whether the samples of the item's event are followed by their call chains.
bool shows_call_chain(const stream::Item& item, const ScriptOptions& options);

}  // namespace bt::script
