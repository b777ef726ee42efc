#pragma once

#include "profile/collect/collect.h"
#include "views/script/options.h"

namespace bt::script {

// Prints the recording's samples in time order, as `perf script` does, on standard output.
// `survey` may be null.
void print_script(stream::Recording& recording, const ScriptOptions& options,
                  profile::Survey* survey, Diagnostics& diagnostics, Progress& progress);

}  // namespace bt::script
