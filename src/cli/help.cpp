#include "cli/help.h"

#include <utility>

#include "base/text.h"
#include "base/text_buffer.h"

namespace bt::cli {
namespace {

constexpr size_t kHelpColumn = 32;
constexpr size_t kPageWidth = 100;

std::string synopsis(const Option& option) {
  std::string text = option.letter ? std::string{' ', ' ', '-', option.letter} : "    ";
  if (!option.name.empty()) text += (option.letter ? ", --" : "  --") + option.name;
  if (option.kind == Option::Kind::kValue) text += " " + option.value_name;
  if (option.kind == Option::Kind::kValueOrDefault) text += " [" + option.value_name + "]";
  if (option.kind == Option::Kind::kAttachedValue) text += "[=" + option.value_name + "]";
  return text;
}

void print_option(const Option& option, TextBuffer& out) {
  std::string line = synopsis(option);
  if (line.size() >= kHelpColumn - 1) out << std::exchange(line, "") << '\n';
  line.resize(kHelpColumn - 1, ' ');
  for (const std::string_view word : split(option.help, " ")) {
    if (line.size() + word.size() >= kPageWidth)
      out << std::exchange(line, std::string(kHelpColumn - 1, ' ')) << '\n';
    line.append(" ").append(word);
  }
  out << line << '\n';
}

}  // namespace

void print_overview() {
  TextBuffer out;
  out << "Backtrail shows where a program spends its time, and by which path it got there.\n\n"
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
  out << "\nA switch is turned off as --no-NAME. Long options may be abbreviated.\n\nExamples:\n";
  for (const std::string_view example : split(command.examples, "\n"))
    out << "  " << example << '\n';
  out.flush();
}

}  // namespace bt::cli
