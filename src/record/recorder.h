#pragma once

#include "record/session/options.h"

namespace bt::record {

// Records with the hardware where there is some, and otherwise with the nearest thing in software.
// Returns the command's exit status.
int record(const RecordOptions& options);

}  // namespace bt::record
