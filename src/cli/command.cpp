#include "cli/command.h"

#include <vector>

namespace bt::cli {

// Each is defined in the file of its command.
extern const CommandInfo kArchiveCommand;
extern const CommandInfo kDoctorCommand;
extern const CommandInfo kReportCommand;

std::span<const CommandInfo* const> all_commands() {
  static const std::vector<const CommandInfo*> commands = {
      &kReportCommand,
      &kDoctorCommand,
      &kArchiveCommand,
  };
  return commands;
}

}  // namespace bt::cli
