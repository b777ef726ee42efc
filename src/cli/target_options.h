#pragma once

#include "cli/options.h"
#include "record/session/options.h"

// What `record` and `stat` observe.
namespace bt::cli {

// Takes a list of ids, as for -p.
OptionTable::Apply add_tasks_to(std::vector<pid_t>& tasks);
void declare_target(OptionTable& table, record::TargetOptions& target);
// Takes the command, and throws Error if the options do not go together.
void settle_target(Arguments operands, record::TargetOptions& target);

}  // namespace bt::cli
