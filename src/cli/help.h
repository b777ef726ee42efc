#pragma once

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

}  // namespace bt::cli
