#include "cli/command.h"

#include <vector>

namespace bt::cli {

// Each is defined in the file of its command.
extern const CommandInfo kRecordCommand;
extern const CommandInfo kReportCommand;
extern const CommandInfo kFlowCommand;
extern const CommandInfo kScriptCommand;
extern const CommandInfo kBranchesCommand;
extern const CommandInfo kEvlistCommand;
extern const CommandInfo kBuildidListCommand;
extern const CommandInfo kDiffCommand;
extern const CommandInfo kExportCommand;
extern const CommandInfo kBuildIdCacheCommand;

std::span<const CommandInfo* const> all_commands() {
  static const std::vector<const CommandInfo*> commands = {
      &kRecordCommand, &kReportCommand, &kScriptCommand,      &kBranchesCommand,
      &kFlowCommand,   &kEvlistCommand, &kBuildidListCommand, &kBuildIdCacheCommand,
      &kDiffCommand,   &kExportCommand,
  };
  return commands;
}

}  // namespace bt::cli
