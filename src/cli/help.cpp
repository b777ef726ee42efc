#include "cli/help.h"

#include <fmt/format.h>

#include <utility>

#include "base/text.h"
#include "base/text_buffer.h"

namespace bt::cli {
namespace {

constexpr size_t kHelpColumn = 32;
constexpr size_t kPageWidth = 100;

void print_wrapped(std::string line, std::string_view text, TextBuffer& out) {
  const size_t indent = line.size();
  for (const std::string_view word : split(text, " ")) {
    if (line.size() + word.size() >= kPageWidth)
      out << std::exchange(line, std::string(indent, ' ')) << '\n';
    line.append(" ").append(word);
  }
  out << line << '\n';
}

void print_option(const Option& option, TextBuffer& out) {
  std::string line = synopsis(option);
  if (line.size() >= kHelpColumn - 1) out << std::exchange(line, "") << '\n';
  line.resize(kHelpColumn - 1, ' ');
  print_wrapped(line, option.help, out);
}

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

std::string synopsis(const Option& option) {
  std::string text = option.letter ? std::string{' ', ' ', '-', option.letter} : "    ";
  if (!option.name.empty()) text += (option.letter ? ", --" : "  --") + option.name;
  if (option.kind == Option::Kind::kValue) text += " " + option.value_name;
  if (option.kind == Option::Kind::kValueOrDefault) text += " [" + option.value_name + "]";
  if (option.kind == Option::Kind::kAttachedValue) text += "[=" + option.value_name + "]";
  return text;
}

std::string unsupported_options(const OptionTable& options) {
  std::string text;
  for (const Option& option : options.options()) {
    if (option.kind != Option::Kind::kUnsupported) continue;
    if (!text.empty()) text += ' ';
    if (option.letter) text += std::string{'-', option.letter} + (option.name.empty() ? "" : "/");
    if (!option.name.empty()) text += "--" + option.name;
  }
  return text;
}

void print_overview() {
  TextBuffer out;
  out << "Backtrail " << kPurpose << ".\n\n"
      << "usage: backtrail COMMAND [OPTION...]\n\n";
  for (const CommandInfo* command : all_commands())
    out.print("  {:<15} {}\n", command->name, command->summary);
  out << "\n`backtrail COMMAND --help` lists a command's options.\n";
  out.flush();
}

void print_help(const CommandInfo& command, const OptionTable& options) {
  TextBuffer out;
  out.print("{}.\n\nusage: backtrail {} [OPTION...]{}{}\n\n", command.summary, command.name,
            command.operands.empty() ? "" : " ", command.operands);
  for (const Option& option : options.options())
    if (option.kind != Option::Kind::kUnsupported) print_option(option, out);
  out << '\n' << kOptionRules << '\n';
  if (const std::string lacking = unsupported_options(options); !lacking.empty())
    print_wrapped(" ", lacking, out << '\n' << kUnsupportedHeading << '\n');
  out << "\nExamples:\n";
  for (const std::string_view example : split(command.examples, "\n"))
    out << "  " << example << '\n';
  out.flush();
}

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
