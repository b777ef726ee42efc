#pragma once

#include "cli/command.h"

namespace bt::cli {

void print_overview();
void print_help(const CommandInfo& command, const OptionTable& options);

}  // namespace bt::cli
