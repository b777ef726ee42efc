#include "cli/manual.h"

#include <fmt/format.h>

#include "base/text.h"
#include "cli/help.h"

namespace bt::cli {
namespace {

// The zero-width start keeps a leading dot or quote from being read as a request.
std::string escaped(std::string_view text) {
  std::string result = text.starts_with('.') || text.starts_with('\'') ? "\\&" : "";
  for (const char c : text) result += c == '\\' ? "\\e" : c == '-' ? "\\-" : std::string{c};
  return result;
}

std::string head(std::string_view name, std::string_view summary) {
  return fmt::format(
      ".TH {0} 1 \"\" \"Backtrail {1}\" \"Backtrail Manual\"\n.nh\n.ad l\n.SH NAME\n{0} \\- {2}\n",
      escaped(name), BACKTRAIL_VERSION, escaped(summary));
}

}  // namespace

std::string overview_page() {
  std::string page = head("backtrail", kPurpose);
  page += ".SH SYNOPSIS\n.B backtrail\nCOMMAND [OPTION...]\n.SH COMMANDS\n";
  for (const CommandInfo* command : all_commands())
    page += fmt::format(".TP\n.BR backtrail\\-{} (1)\n{}.\n", escaped(command->name),
                        escaped(command->summary));
  return page +
         ".SH DESCRIPTION\nBacktrail reads and writes perf.data, and takes perf's commands and "
         "options.\nUnder the name perf, it hands what it lacks to the next perf on PATH.\n"
         "The manual is in share/doc/backtrail, under the prefix of the installation.\n"
         ".SH SEE ALSO\n.BR perf (1)\n";
}

std::string command_page(const CommandInfo& command) {
  const DeclaredCommand declared(command);
  std::string page = head("backtrail-" + std::string(command.name), command.summary);
  page += fmt::format(".SH SYNOPSIS\n.B backtrail {}\n[OPTION...]{}{}\n.SH OPTIONS\n{}\n",
                      escaped(command.name), command.operands.empty() ? "" : " ",
                      escaped(command.operands), escaped(kOptionRules));
  for (const Option& option : declared.options.options())
    if (option.kind != Option::Kind::kUnsupported)
      page += fmt::format(".TP\n\\fB{}\\fR\n{}\n", escaped(trim(synopsis(option))),
                          escaped(option.help));
  if (const std::string lacking = unsupported_options(declared.options); !lacking.empty())
    page += fmt::format(".PP\n{}\n{}\n", kUnsupportedHeading, escaped(lacking));
  page += ".SH EXAMPLES\n.nf\n";
  for (const std::string_view example : split(command.examples, "\n"))
    page += escaped(example) + '\n';
  return page + ".fi\n.SH SEE ALSO\n.BR backtrail (1)\n";
}

}  // namespace bt::cli
