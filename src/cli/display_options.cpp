#include "cli/display_options.h"

#include <fcntl.h>
#include <langinfo.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <clocale>
#include <csignal>
#include <cstdlib>

#include "base/error.h"
#include "base/text.h"

namespace bt::cli {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

bool locale_is_utf8() {
  const locale_t locale = newlocale(LC_CTYPE_MASK, "", nullptr);
  if (!locale) return false;
  // Linked statically, glibc's nl_langinfo_l answers for the current locale.
  const locale_t earlier = uselocale(locale);
  const bool is_utf8 = std::string_view(nl_langinfo(CODESET)) == "UTF-8";
  uselocale(earlier);
  freelocale(locale);
  return is_utf8;
}

// A pager that is not installed must not swallow the output.
std::string pager_script() {
  const char* chosen = std::getenv("PERF_PAGER");
  if (!chosen) chosen = std::getenv("PAGER");
  const std::string command(trim(chosen ? chosen : "less"));
  if (command.empty() || command == "cat") return "";
  // Quit if it fits, pass colours, do not wrap, and leave the text on the screen.
  return "export LESS=\"${LESS-FRSX}\"\n" + command + (chosen ? "" : " 2>/dev/null") +
         "\n[ $? != 127 ] || cat";
}

pid_t running_pager = 0;

// The shell must not take the terminal back while the pager still reads it.
void end_after_pager(int signal) {
  close(STDOUT_FILENO);
  close(STDERR_FILENO);
  waitpid(running_pager, nullptr, 0);
  std::signal(signal, SIG_DFL);
  raise(signal);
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

Pager::Pager(bool wanted) {
  std::string script = wanted && isatty(STDOUT_FILENO) ? pager_script() : "";
  int ends[2];
  if (script.empty() || pipe2(ends, O_CLOEXEC) != 0) return;
  const FileDescriptor reading(ends[0]);
  const FileDescriptor writing(ends[1]);
  // Ctrl-C is the pager's key: the shell around it stays.
  script.insert(0, "trap : INT\n");
  std::string shell = "/bin/sh";
  std::string option = "-c";
  char* const arguments[] = {shell.data(), option.data(), script.data(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, reading.get(), STDIN_FILENO);
  if (posix_spawn(&child_, shell.c_str(), &actions, nullptr, arguments, environ) != 0) child_ = 0;
  posix_spawn_file_actions_destroy(&actions);
  if (!child_) return;

  std::signal(SIGPIPE, SIG_IGN);
  running_pager = child_;
  std::signal(SIGINT, end_after_pager);
  terminal_ = FileDescriptor(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  dup2(writing.get(), STDOUT_FILENO);
  if (!isatty(STDERR_FILENO)) return;
  errors_ = FileDescriptor(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0));
  dup2(writing.get(), STDERR_FILENO);
}

Pager::~Pager() {
  if (!child_) return;
  dup2(terminal_.get(), STDOUT_FILENO);
  if (errors_) dup2(errors_.get(), STDERR_FILENO);
  while (waitpid(child_, nullptr, 0) < 0 && errno == EINTR) continue;
  std::signal(SIGINT, SIG_DFL);
}

}  // namespace bt::cli
