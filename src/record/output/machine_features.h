#pragma once

#include "perfdata/writer.h"

namespace bt::record {

// The feature sections about this machine and this run: host, kernel, CPU, memory, command line.
perfdata::FeatureSections describe_machine();

}  // namespace bt::record
