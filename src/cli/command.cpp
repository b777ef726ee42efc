#include "cli/command.h"

#include <algorithm>
#include <vector>

#include "base/error.h"

namespace bt::cli {

// Each is defined in the file of its command.
extern const CommandInfo kArchiveCommand;
extern const CommandInfo kDoctorCommand;
extern const CommandInfo kRecordCommand;
extern const CommandInfo kReportCommand;
extern const CommandInfo kAnnotateCommand;
extern const CommandInfo kListCommand;
extern const CommandInfo kProbeCommand;
extern const CommandInfo kScriptCommand;
extern const CommandInfo kBranchesCommand;
extern const CommandInfo kEvlistCommand;
extern const CommandInfo kBuildidListCommand;
extern const CommandInfo kDiffCommand;
extern const CommandInfo kExportCommand;
extern const CommandInfo kBuildIdCacheCommand;
extern const CommandInfo kGenerateCommand;

std::span<const CommandInfo* const> all_commands() {
  static const std::vector<const CommandInfo*> commands = {&kRecordCommand, &kReportCommand, &kAnnotateCommand, &kListCommand, &kProbeCommand, &kScriptCommand, &kBranchesCommand, &kDiffCommand, &kExportCommand, &kDoctorCommand, &kArchiveCommand, &kEvlistCommand, &kBuildidListCommand, &kBuildIdCacheCommand, &kGenerateCommand,};
  return commands;
}

const CommandInfo& command_named(std::string_view name) {
  const auto commands = all_commands();
  const auto found = std::ranges::find(commands, name, &CommandInfo::name);
  if (found == commands.end())
    throw Unsupported(fmt::format("there is no command '{}'; see `backtrail --help`", name));
  return **found;
}

DeclaredCommand::DeclaredCommand(const CommandInfo& info) : command(info.make()) {
  command->declare(options);
  options.toggle('h', "help", "Print this text", [](bool) { throw HelpWanted(); });
}

}  // namespace bt::cli
