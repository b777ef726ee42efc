#include "base/error.h"
#include "base/text_buffer.h"
#include "cli/command.h"
#include "cli/help.h"

namespace bt::cli {
namespace {

std::string generate(Arguments operands) {
  const std::string what = operands.empty() ? "" : operands[0];
  if (what == "man" && operands.size() == 2) return command_page(command_named(operands[1]));
  if (operands.size() == 1) {
    if (what == "man") return overview_page();
    if (what == "bash") return bash_completion();
    if (what == "zsh") return zsh_completion();
    if (what == "fish") return fish_completion();
  }
  fail("name one of bash, zsh, fish, man, or man COMMAND");
}

class GenerateCommand final : public Command {
 public:
  void declare(OptionTable&) override {}

  int run(Arguments operands) override {
    TextBuffer out;
    (out << generate(operands)).flush();
    return 0;
  }
};

}  // namespace

extern const CommandInfo kGenerateCommand = {
    "generate", "Print a shell's completions or a manual page", "bash|zsh|fish|man [COMMAND]",
    "source <(backtrail generate bash)\n"
    "backtrail generate man report | man -l -",
    make_command<GenerateCommand>};

}  // namespace bt::cli
