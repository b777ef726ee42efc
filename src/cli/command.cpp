#include "cli/command.h"

#include <vector>

namespace bt::cli {

// Each is defined in the file of its command.

std::span<const CommandInfo* const> all_commands() {
  static const std::vector<const CommandInfo*> commands = {};
  return commands;
}

}  // namespace bt::cli
