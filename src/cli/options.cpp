#include "cli/options.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace bt::cli {
namespace {

using Kind = Option::Kind;

std::string spelling(const Option& option) {
  return option.name.empty() ? std::string{'-', option.letter} : "--" + option.name;
}

void refuse_if_unsupported(const Option& option) {
  if (option.kind == Kind::kUnsupported)
    throw Unsupported(fmt::format("perf's option {} is not supported", spelling(option)));
}

bool accepts(const Option& option, std::string_view word) {
  return !option.accepts || option.accepts(word);
}

void apply(const Option& option, std::optional<std::string_view> value, Arguments& rest) {
  const bool next_is_value =
      !rest.empty() &&
      (option.kind == Kind::kValue || (option.kind == Kind::kValueOrDefault &&
                                       !rest[0].starts_with('-') && accepts(option, rest[0])));
  if (!value && next_is_value) {
    value = rest[0];
    rest = rest.subspan(1);
  }
  if (!value && option.kind == Kind::kValue) fail("option {} needs a value", spelling(option));
  try {
    option.apply(value.value_or(""));
  } catch (const Unsupported& error) {
    throw Unsupported(fmt::format("{}: {}", spelling(option), error.what()));
  } catch (const Error& error) {
    fail("{}: {}", spelling(option), error.what());
  }
}

}  // namespace

std::string opposite(const std::string& name) {
  return name.starts_with("no-") ? name.substr(3) : "no-" + name;
}

void OptionTable::toggle(char letter, std::string name, std::string help,
                         std::function<void(bool)> set) {
  const auto turn_on = [set](std::string_view) { set(true); };
  add({letter, std::move(name), Kind::kFlag, "", std::move(help), turn_on,
       [set = std::move(set)] { set(false); }});
}

void OptionTable::flag(char letter, std::string name, std::string help, bool& target) {
  toggle(letter, std::move(name), std::move(help), [&target](bool on) { target = on; });
}

void OptionTable::flag(char letter, std::string name, std::string help,
                       std::optional<bool>& target) {
  toggle(letter, std::move(name), std::move(help), [&target](bool on) { target = on; });
}

void OptionTable::value(char letter, std::string name, std::string value_name, std::string help,
                        Apply apply) {
  add({letter, std::move(name), Kind::kValue, std::move(value_name), std::move(help),
       std::move(apply)});
}

void OptionTable::text(char letter, std::string name, std::string value_name, std::string help,
                       std::string& target) {
  value(letter, std::move(name), std::move(value_name), std::move(help),
        [&target](std::string_view text) { target = text; });
}

void OptionTable::unsupported(std::string_view names) {
  for (const std::string_view entry : split(names, " \n")) {
    const bool has_letter = entry.size() >= 2 && entry[1] == ':';
    add({has_letter ? entry[0] : '\0', std::string(entry.substr(has_letter ? 2 : 0)),
         Kind::kUnsupported});
  }
}

std::vector<std::string> OptionTable::parse(Arguments arguments) const {
  std::vector<std::string> operands;
  while (!arguments.empty()) {
    const std::string_view word = arguments[0];
    const bool is_option = word.size() > 1 && word[0] == '-';
    if (!is_option && stop_at_first_operand_) break;
    arguments = arguments.subspan(1);
    if (word == "--") break;
    if (!is_option)
      operands.emplace_back(word);
    else if (word.starts_with("--"))
      parse_long(word.substr(2), arguments);
    else
      parse_letters(word.substr(1), arguments);
  }
  operands.insert(operands.end(), arguments.begin(), arguments.end());
  return operands;
}

void OptionTable::parse_long(std::string_view word, Arguments& rest) const {
  const size_t equals = word.find('=');
  const std::string_view name = word.substr(0, equals);
  struct Match {
    const Option* option;
    bool negated;
    std::string name;
  };
  std::vector<Match> matches;
  for (const Option& option : options_) {
    if (option.name.empty()) continue;
    if (option.name.starts_with(name)) matches.push_back({&option, false, option.name});
    const bool negatable = option.negate || option.kind == Kind::kUnsupported;
    const bool asks_opposite = name.starts_with("no-") != option.name.starts_with("no-");
    if (negatable && asks_opposite && opposite(option.name).starts_with(name))
      matches.push_back({&option, true, opposite(option.name)});
  }
  if (matches.empty()) throw Unsupported(fmt::format("option --{} is not known", name));
  auto match = std::ranges::find(matches, name, &Match::name);
  if (match == matches.end()) {
    if (matches.size() > 1)
      fail("option --{} is ambiguous: --{} or --{}", name, matches[0].name, matches[1].name);
    match = matches.begin();
  }

  const Option& option = *match->option;
  refuse_if_unsupported(option);
  std::optional<std::string_view> value;
  if (equals != std::string_view::npos) value = word.substr(equals + 1);
  if (value && (match->negated || option.kind == Kind::kFlag))
    fail("option --{} takes no value", match->name);
  if (match->negated)
    option.negate();
  else
    apply(option, value, rest);
}

void OptionTable::parse_letters(std::string_view letters, Arguments& rest) const {
  while (!letters.empty()) {
    const auto option = std::ranges::find(options_, letters[0], &Option::letter);
    if (option == options_.end())
      throw Unsupported(fmt::format("option -{} is not known", letters[0]));
    refuse_if_unsupported(*option);
    letters.remove_prefix(1);
    if (option->kind == Kind::kAttachedValue && letters.starts_with('=')) letters.remove_prefix(1);
    if (option->kind != Kind::kFlag && !letters.empty() && accepts(*option, letters))
      return apply(*option, letters, rest);
    // Only the last of bundled letters can take the next word.
    Arguments none;
    apply(*option, std::nullopt, letters.empty() ? rest : none);
  }
}

u64 to_count(std::string_view text, u64 least, u64 most) {
  const std::optional<u64> count = parse_unsigned(text);
  if (!count) fail("'{}' is not a whole number", text);
  if (*count < least) fail("{} is below {}", *count, least);
  if (*count > most) fail("{} is above {}", *count, most);
  return *count;
}

double to_percent(std::string_view text) {
  const std::optional<double> percent =
      parse_double(text.substr(0, text.size() - text.ends_with('%')));
  if (!percent || *percent < 0 || *percent > 100) fail("'{}' is not a percentage", text);
  return *percent;
}

}  // namespace bt::cli
