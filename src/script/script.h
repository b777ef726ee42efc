#pragma once

#include "script/options.h"

namespace bt::script {

// Prints the recording's samples in time order, as `perf script` does, on standard output.
void print_script(profile::Recording& recording, const ScriptOptions& options, Progress& progress);

}  // namespace bt::script
