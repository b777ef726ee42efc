#pragma once

#include "profile/recording.h"

namespace bt::output {

// Reads the whole recording, and prints how many records of each type it holds.
void print_statistics(profile::Recording& recording, Progress& progress);

}  // namespace bt::output
