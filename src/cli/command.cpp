#include "cli/command.h"

#include <vector>

namespace bt::cli {

// Each is defined in the file of its command.
extern const CommandInfo kReportCommand;

std::span<const CommandInfo* const> all_commands() {
  static const std::vector<const CommandInfo*> commands = {
      &kReportCommand,
  };
  return commands;
}

}  // namespace bt::cli
