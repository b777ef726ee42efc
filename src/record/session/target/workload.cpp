#include "record/session/target/workload.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "base/text.h"

namespace bt::record {
namespace {

constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;

// A mistyped command is caught before the last recording is moved away.
void require_executable(const std::string& program) {
  if (program.find('/') != std::string::npos) {
    if (access(program.c_str(), X_OK) != 0) fail_errno("cannot run " + program);
    return;
  }
  const char* variable = std::getenv("PATH");
  const std::string path = fmt::format("{}:", variable ? variable : "/bin:/usr/bin");
  for (size_t at = 0, end = 0; at < path.size(); at = end + 1) {
    end = path.find(':', at);
    const std::string folder = end == at ? "." : path.substr(at, end - at);
    if (access(fmt::format("{}/{}", folder, program).c_str(), X_OK) == 0) return;
  }
  fail("cannot run {}: it is not on PATH", program);
}

[[noreturn]] void exec_when_told(char** arguments, int gate, int error_pipe) {
  char go = 0;
  if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) != 1) _exit(kCannotRun);
  execvp(arguments[0], arguments);
  const int cause = errno;
  write_all(error_pipe, {reinterpret_cast<const u8*>(&cause), sizeof cause});
  _exit(cause == ENOENT ? kNotFound : kCannotRun);
}

}  // namespace

Workload::Workload(std::vector<std::string> command, bool output_to_stderr)
    : command_(std::move(command)) {
  require_executable(program());
  std::vector<char*> arguments;
  arguments.reserve(command_.size() + 1);
  for (std::string& word : command_) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  auto [gate_exit, gate] = make_pipe();
  auto [exec_error, error_entry] = make_pipe(O_NONBLOCK);
  pid_ = fork();
  if (pid_ < 0) fail_errno("fork");
  if (pid_ == 0) {
    close(gate.get());
    if (output_to_stderr) dup2(STDERR_FILENO, STDOUT_FILENO);
    exec_when_told(arguments.data(), gate_exit.get(), error_entry.get());
  }
  gate_ = std::move(gate);
  exec_error_ = std::move(exec_error);
}

Workload::~Workload() {
  if (started() || wait_status_) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Workload::start() {
  write_all(gate_.get(), as_bytes("g"));
  gate_ = FileDescriptor();
}

bool Workload::has_ended() {
  int status = 0;
  if (!wait_status_ && waitpid(pid_, &status, WNOHANG) == pid_) wait_status_ = status;
  return wait_status_.has_value();
}

int Workload::exit_status(Diagnostics& diagnostics) {
  if (!wait_status_) {
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0)) != pid_)
      fail_errno("waiting for the command");
    wait_status_ = status;
  }
  int cause = 0;
  if (read(exec_error_.get(), &cause, sizeof cause) == sizeof cause)
    diagnostics.note("cannot run {}: {}", program(), std::strerror(cause));
  return WIFSIGNALED(*wait_status_) ? 128 + WTERMSIG(*wait_status_) : WEXITSTATUS(*wait_status_);
}

}  // namespace bt::record
