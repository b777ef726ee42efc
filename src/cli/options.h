#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/types.h"

namespace bt::cli {

using Arguments = std::span<const std::string>;

struct Option {
  enum class Kind {
    kFlag,
    kValue,
    kValueOrDefault,  // takes the next word, unless there is none or it starts with a dash
    kAttachedValue,   // takes a value only as --name=VALUE, -xVALUE or -x=VALUE
    kUnsupported,
  };
  char letter = 0;
  std::string name;
  Kind kind = Kind::kFlag;
  std::string value_name;
  std::string help;
  std::function<void(std::string_view)> apply;
  std::function<void()> negate;  // for --no-NAME; may be empty
  // For kValueOrDefault: whether a word is meant as the value. If empty, any word is.
  std::function<bool(std::string_view)> accepts;
};

// One command's options, parsed as perf parses them: --no-NAME, unique abbreviations, bundled
// letters and attached values. A letter of 0 or an empty name means that there is none.
class OptionTable {
 public:
  using Apply = std::function<void(std::string_view)>;

  void add(Option option) { options_.push_back(std::move(option)); }
  void toggle(char letter, std::string name, std::string help, std::function<void(bool)> set);
  void flag(char letter, std::string name, std::string help, bool& target);
  void flag(char letter, std::string name, std::string help, std::optional<bool>& target);
  void value(char letter, std::string name, std::string value_name, std::string help, Apply apply);
  void text(char letter, std::string name, std::string value_name, std::string help,
            std::string& target);
  // perf's options that Backtrail lacks, blank-separated, each `name` or `x:name`.
  void unsupported(std::string_view names);
  // The first operand ends the options: what follows is another program's command line.
  void stop_at_first_operand() { stop_at_first_operand_ = true; }

  // Applies the options and returns the operands.
  std::vector<std::string> parse(Arguments arguments) const;

  std::span<const Option> options() const { return options_; }

 private:
  void parse_long(std::string_view word, Arguments& rest) const;
  void parse_letters(std::string_view letters, Arguments& rest) const;

  std::vector<Option> options_;
  bool stop_at_first_operand_ = false;
};

// The name that turns a switch the other way: with "no-", or without.
std::string opposite(const std::string& name);

// For Apply functions. The parser adds the option's name to their errors.
u64 to_count(std::string_view text, u64 least = 0, u64 most = ~u64{0});
double to_percent(std::string_view text);

}  // namespace bt::cli
