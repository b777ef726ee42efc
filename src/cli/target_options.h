#pragma once

#include "cli/options.h"
#include "record/session/options.h"

// What `record` and `stat` observe.
namespace bt::cli {

void declare_target(OptionTable& table, record::TargetOptions& target);
// Takes the command, and throws Error if the options do not go together.
void settle_target(Arguments operands, record::TargetOptions& target);

}  // namespace bt::cli
