#include "record/stacks/own_session.h"

#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"
#include "base/pipe.h"
#include "record/stacks/autogroup.h"
#include "record/stacks/cpu_sharing.h"
#include "record/target/procfs.h"

namespace bt::record {
namespace {

// The child writes this when the command may start. Any other text is why it has failed.
constexpr char kReady = '\0';

// ioprio_set(2): unless a thread has a class for the disk, SCHED_IDLE puts it last there too.
void keep_disk_priority() {
  constexpr int kThread = 1;
  constexpr int kClassShift = 13;
  constexpr int kUsualBestEffort = 2 << kClassShift | 4;
  const i64 priority = syscall(SYS_ioprio_get, kThread, 0);
  syscall(SYS_ioprio_set, kThread, 0, priority >> kClassShift > 0 ? priority : kUsualBestEffort);
}

[[noreturn]] void run_child(pid_t parent, int news, const RecordingJob& job) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  if (setsid() > 0) {
    keep_disk_priority();
    set_own_policy(SCHED_IDLE);
  }
  try {
    job([&] { write_all(news, as_bytes({&kReady, 1})); });
    _exit(0);
  } catch (const std::bad_alloc&) {
    write_all(news, as_bytes("out of memory"));
  } catch (const std::exception& error) {
    write_all(news, as_bytes(error.what()));
  }
  _exit(1);
}

// The shell sees us stop once the child has.
void suspend_with(pid_t child) {
  kill(child, SIGTSTP);
  siginfo_t change{};
  TEMP_FAILURE_RETRY(waitid(P_PID, child, &change, WSTOPPED | WEXITED | WNOWAIT));
  raise(SIGSTOP);
  kill(child, SIGCONT);
}

// Returns the child's complaint, once it has closed the pipe.
std::string relay(Target& target, pid_t child, int news) {
  Workload* workload = target.workload();
  std::string complaint;
  for (bool is_ending = false;;) {
    pollfd sources[] = {{news, POLLIN, 0}, {target.signals().fd(), POLLIN, 0}};
    poll(sources, std::size(sources), -1);
    if (char next = 0; sources[0].revents) {
      if (TEMP_FAILURE_RETRY(read(news, &next, 1)) != 1) return complaint;
      if (next != kReady)
        complaint += next;
      else if (workload)
        workload->start();
    }
    target.signals().read();
    if (target.signals().take_suspension()) suspend_with(child);
    const bool should_end = target.signals().end_signal() || (workload && workload->has_ended());
    if (should_end && !std::exchange(is_ending, true)) kill(child, SIGTERM);
  }
}

}  // namespace

// Under Yama, only an ancestor of the command may trace it.
bool would_own_session_help() {
  return may_use_several_cpus() && sched_getscheduler(0) == SCHED_OTHER &&
         kernel_setting("yama/ptrace_scope").value_or(0) == 0 && is_each_session_a_group();
}

void record_in_own_session(Target& target, const RecordingJob& job) {
  auto [news, news_entry] = make_pipe();
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) fail_errno("fork");
  if (child == 0) run_child(parent, news_entry.get(), job);
  news_entry = FileDescriptor();

  const std::string complaint = relay(target, child, news.get());
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (!complaint.empty()) throw Error(complaint);
  if (WIFSIGNALED(status)) fail("the recording process died of signal {}", WTERMSIG(status));
  if (status) fail("the recording process ended with status {}", WEXITSTATUS(status));
}

}  // namespace bt::record
