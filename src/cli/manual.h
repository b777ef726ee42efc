#pragma once

#include <string>

#include "cli/command.h"

// Manual pages, in roff, from the same tables as --help.
namespace bt::cli {

std::string overview_page();
std::string command_page(const CommandInfo& command);

}  // namespace bt::cli
