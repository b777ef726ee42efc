#include "cli/pager.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <vector>

#include "base/text.h"

namespace bt::cli {
namespace {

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
