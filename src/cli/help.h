#pragma once

#include <string>

#include "cli/command.h"

namespace bt::cli {

inline constexpr std::string_view kPurpose =
    "shows where a program spends its time, and by which path it got there";
inline constexpr std::string_view kOptionRules =
    "A switch is turned off as --no-NAME. Long options may be abbreviated.";
inline constexpr std::string_view kUnsupportedHeading = "perf's options that are not supported:";

// Such as "  -i, --input FILE".
std::string synopsis(const Option& option);
// Such as "-D/--dump-raw-trace --gtk".
std::string unsupported_options(const OptionTable& options);

void print_overview();
void print_help(const CommandInfo& command, const OptionTable& options);

// Manual pages, in roff, from the same tables as --help.
std::string overview_page();
std::string command_page(const CommandInfo& command);

// Shell completions, from the same tables as --help.
std::string bash_completion();
std::string zsh_completion();
std::string fish_completion();

}  // namespace bt::cli
