#include "cli/command.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

#include "base/text.h"

namespace bt::cli {
namespace {

// Lists the files that have handed this command line on, so that two copies of Backtrail on one
// PATH do not pass it back and forth. The process id, which exec keeps, tells this command line
// from those of its descendants.
constexpr const char* kVisited = "BACKTRAIL_HANDED_OVER";

std::string identity(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return "";
  return "[" + std::to_string(getpid()) + ":" + std::to_string(status.st_dev) + ":" +
         std::to_string(status.st_ino) + "]";
}

}  // namespace

// Each is defined in the file of its command.
extern const CommandInfo kArchiveCommand;
extern const CommandInfo kDoctorCommand;
extern const CommandInfo kRecordCommand;
extern const CommandInfo kStatCommand;
extern const CommandInfo kReportCommand;
extern const CommandInfo kAnnotateCommand;
extern const CommandInfo kFlowCommand;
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
  static const std::vector<const CommandInfo*> commands = {
      &kRecordCommand,   &kStatCommand,   &kReportCommand,      &kAnnotateCommand,
      &kListCommand,     &kProbeCommand,  &kScriptCommand,      &kBranchesCommand,
      &kFlowCommand,     &kDiffCommand,   &kExportCommand,      &kDoctorCommand,
      &kArchiveCommand,  &kEvlistCommand, &kBuildidListCommand, &kBuildIdCacheCommand,
      &kGenerateCommand,
  };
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

void hand_over_to_real_perf(char** argv) {
  const char* path = std::getenv("PATH");
  const char* earlier = std::getenv(kVisited);
  const std::string visited = (earlier ? earlier : "") + identity("/proc/self/exe");
  setenv(kVisited, visited.c_str(), 1);
  for (const std::string_view directory : split(path ? path : "/usr/bin:/bin", ":")) {
    const std::string candidate = std::string(directory) + "/perf";
    const std::string file = identity(candidate);
    if (!file.empty() && visited.find(file) == std::string::npos) execv(candidate.c_str(), argv);
  }
}

}  // namespace bt::cli
