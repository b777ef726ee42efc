#pragma once

#include <memory>
#include <span>

#include "base/error.h"
#include "cli/options.h"

namespace bt::cli {

// One run of a command: it declares options that write into itself, and then runs.
class Command {
 public:
  virtual ~Command() = default;
  virtual void declare(OptionTable& options) = 0;
  // Returns the exit status.
  virtual int run(Arguments operands) = 0;

  // Printed after its output, and before its error if it fails.
  Diagnostics diagnostics;
};

struct CommandInfo {
  std::string_view name;
  std::string_view summary;
  std::string_view operands;  // for the usage line; empty when the command takes none
  std::string_view examples;  // a command line on each line
  std::unique_ptr<Command> (*make)();
};

template <class T>
std::unique_ptr<Command> make_command() {
  return std::make_unique<T>();
}

// Thrown by the option --help.
struct HelpWanted {};

// A command, with the table of its options.
struct DeclaredCommand {
  explicit DeclaredCommand(const CommandInfo& info);

  std::unique_ptr<Command> command;
  OptionTable options;
};

// Throws Unsupported if there is none.
const CommandInfo& command_named(std::string_view name);
// Every command, in the order of the help text.
std::span<const CommandInfo* const> all_commands();

// Replaces this process by the next perf on PATH that is not Backtrail, with the same arguments.
// Returns if there is none.
void hand_over_to_real_perf(char** argv);

}  // namespace bt::cli
