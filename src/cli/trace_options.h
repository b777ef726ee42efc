#pragma once

#include "cli/options.h"
#include "record/session/options.h"

// The options that `record` and `flow` share.
namespace bt::cli {

// --last, --trigger and --slower-than.
void declare_flight_recorder(OptionTable& table, record::RecordOptions& options);

}  // namespace bt::cli
