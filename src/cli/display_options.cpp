#include "cli/display_options.h"

#include <langinfo.h>
#include <unistd.h>

#include <clocale>
#include <cstdlib>

#include "base/error.h"

namespace bt::cli {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

bool locale_is_utf8() {
  const locale_t locale = newlocale(LC_CTYPE_MASK, "", nullptr);
  if (!locale) return false;
  const bool is_utf8 = std::string_view(nl_langinfo_l(CODESET, locale)) == "UTF-8";
  freelocale(locale);
  return is_utf8;
}

}  // namespace

bool is_on_terminal() {
  return isatty(STDOUT_FILENO) && !environment("TERM").empty() && environment("TERM") != "dumb";
}

void DisplayOptions::declare(OptionTable& options) {
  options.add({0, "stdio-color", Option::Kind::kValueOrDefault, "WHEN",
               "Colour the text: always, never, or auto for a terminal without NO_COLOR",
               [this](std::string_view when) {
                 if (!when.empty() && when != "always" && when != "never" && when != "auto")
                   fail("'{}' is not always, never or auto", when);
                 colour_ = when == "auto" ? std::nullopt : std::optional(when != "never");
               }});
  declare_names(options);
  options.flag(0, "pager", "Page the text on a terminal (the default)", pager_);
}

void DisplayOptions::declare_names(OptionTable& options) {
  options.flag(0, "full-names", "Do not shorten long C++ names on a terminal", full_names_);
}

text::Appearance DisplayOptions::appearance() const {
  const bool on_terminal = is_on_terminal();
  return {.colour = colour_.value_or(on_terminal && environment("NO_COLOR").empty()),
          .unicode = on_terminal && locale_is_utf8(),
          .short_names = !full_names_.value_or(!on_terminal)};
}

bool DisplayOptions::wants_pager() const { return pager_ && is_on_terminal(); }

void declare_line_numbers(OptionTable& options, std::string_view default_name,
                          std::function<void(analysis::LineNumbering)> set) {
  using enum analysis::LineNumbering;
  options.value(0, "line-numbers", "HOW",
                fmt::format("absolute, relative to the function's first line, or both (default {})",
                            default_name),
                [set = std::move(set)](std::string_view how) {
                  if (how != "absolute" && how != "relative" && how != "both")
                    fail("'{}' is not absolute, relative or both", how);
                  set(how == "absolute" ? kAbsolute : how == "both" ? kBoth : kRelative);
                });
}

void declare_syntax(OptionTable& options, isa::Syntax& syntax) {
  options.value('M', "disassembler-style", "STYLE", "For x86: att (the default) or intel",
                [&syntax](std::string_view style) {
                  if (style != "att" && style != "intel") fail("'{}' is not att or intel", style);
                  syntax = style == "intel" ? isa::Syntax::kIntel : isa::Syntax::kAtt;
                });
}

}  // namespace bt::cli
