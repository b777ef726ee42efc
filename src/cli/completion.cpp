#include <fmt/format.h>

#include "cli/command.h"
#include "cli/help.h"

namespace bt::cli {
namespace {

using Kind = Option::Kind;

std::string with_escapes(std::string_view text, std::string_view special) {
  std::string result;
  for (const char c : text) result.append(special.find(c) != special.npos, '\\').push_back(c);
  return result;
}

std::string quoted_for_zsh(std::string_view text) {
  std::string result = "'";
  for (const char c : text) result += c == '\'' ? "'\\''" : std::string{c};
  return result + "'";
}

std::string quoted_for_fish(std::string_view text) { return "'" + with_escapes(text, "\\'") + "'"; }

// A menu has room for the start of a help text, not for its lists.
std::string_view gist(std::string_view help) { return help.substr(0, help.find_first_of(":;")); }

std::string opposite_name(const Option& option) {
  return option.negate && !option.name.empty() && option.name != "help" ? opposite(option.name)
                                                                        : "";
}

template <class Visit>
void for_each_option(const CommandInfo& command, const Visit& visit) {
  const DeclaredCommand declared(command);
  for (const Option& option : declared.options.options())
    if (option.kind != Kind::kUnsupported) visit(option);
}

}  // namespace

std::string bash_completion() {
  std::string names;
  std::string cases;
  for (const CommandInfo* command : all_commands()) {
    names.append(" ").append(command->name);
    std::string words;
    for_each_option(*command, [&](const Option& option) {
      for (const std::string& name : {option.name, opposite_name(option)})
        if (!name.empty()) words += " --" + name;
    });
    cases += fmt::format("    {}) words='{}' ;;\n", command->name, words.substr(1));
  }
  return fmt::format(R"(_backtrail() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} words=
  if ((COMP_CWORD == 1)) || [[ ${{COMP_WORDS[1]}} == help ]]; then
    words='help{}'
  elif [[ $word == -* ]]; then case ${{COMP_WORDS[1]}} in
{}  esac; fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _backtrail backtrail
)",
                     names, cases);
}

std::string zsh_completion() {
  std::string names;
  std::string cases;
  for (const CommandInfo* command : all_commands()) {
    names += fmt::format("    {}\n",
                         quoted_for_zsh(fmt::format("{}:{}", command->name, command->summary)));
    cases += fmt::format("  {}) _arguments -s", command->name);
    const auto add = [&](const std::string& spec) { cases += " \\\n    " + quoted_for_zsh(spec); };
    for_each_option(*command, [&](const Option& option) {
      const bool needs_value = option.kind == Kind::kValue;
      const std::string rest =
          fmt::format("[{}]{}", with_escapes(gist(option.help), "[]\\"),
                      needs_value ? ":" + with_escapes(option.value_name, ":") + ":_files" : "");
      if (option.letter) add(fmt::format("*-{}{}{}", option.letter, needs_value ? "+" : "", rest));
      if (!option.name.empty())
        add(fmt::format("*--{}{}{}", option.name, needs_value ? "=" : "", rest));
      if (!opposite_name(option).empty()) add("*--" + opposite_name(option));
    });
    if (!command->operands.empty()) add("*:operand:_files");
    cases += " ;;\n";
  }
  return fmt::format(R"(#compdef backtrail
if ((CURRENT == 2)); then
  local -a names=(
{}  )
  _describe command names
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)",
                     names, cases);
}

std::string fish_completion() {
  std::string text;
  for (const CommandInfo* command : all_commands()) {
    text += fmt::format("complete -c backtrail -f -n __fish_use_subcommand -a {} -d {}\n",
                        command->name, quoted_for_fish(command->summary));
    const std::string start =
        fmt::format("complete -c backtrail -n '__fish_seen_subcommand_from {}'", command->name);
    for_each_option(*command, [&](const Option& option) {
      text += start;
      if (option.letter) text += fmt::format(" -s {}", option.letter);
      if (!option.name.empty()) text += " -l " + option.name;
      if (option.kind == Kind::kValue) text += " -r";
      text += " -d " + quoted_for_fish(gist(option.help)) + '\n';
      if (!opposite_name(option).empty()) text += start + " -l " + opposite_name(option) + '\n';
    });
  }
  return text;
}

}  // namespace bt::cli
