#include "cli/command.h"

#include <vector>

namespace bt::cli {

// Each is defined in the file of its command.
extern const CommandInfo kReportCommand;
extern const CommandInfo kScriptCommand;
extern const CommandInfo kEvlistCommand;
extern const CommandInfo kBuildidListCommand;

std::span<const CommandInfo* const> all_commands() {
  static const std::vector<const CommandInfo*> commands = {
      &kReportCommand,
      &kScriptCommand,
      &kEvlistCommand,
      &kBuildidListCommand,
  };
  return commands;
}

}  // namespace bt::cli
