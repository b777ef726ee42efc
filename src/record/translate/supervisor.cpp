#include "record/translate/supervisor.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/error.h"
#include "record/target/procfs.h"

namespace bt::record::translate {
namespace {

int event_of(int status) { return status >> 16; }
bool is_group_stop(int status) { return WSTOPSIG(status) != SIGTRAP; }

}  // namespace

void Supervisor::seize(pid_t pid) {
  // Translated code cannot go on without the recorder, so the program dies with it.
  constexpr long kOptions = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                            PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT |
                            PTRACE_O_EXITKILL;
  if (ptrace(PTRACE_SEIZE, pid, 0, kOptions) == 0) return;
  fail(
      "tracing branches in software needs ptrace: {}; check kernel.yama.ptrace_scope, the "
      "container's seccomp profile, and that no debugger follows Backtrail's children",
      std::strerror(errno));
}

Supervisor::Supervisor(pid_t pid, const TraceOptions& options, TraceFile& file)
    : options_(options), file_(file) {
  const auto own = static_cast<u32>(getpid());
  const auto child = static_cast<u32>(pid);
  threads_.try_emplace(pid, TaskId{child, child}, TaskId{own, own}, options, file);
}

void Supervisor::remove(pid_t tid) { branches_ += threads_.extract(tid).mapped().branches(); }

template <class Action>
void Supervisor::attend(pid_t tid, const Action& action) {
  TracedThread& thread = threads_.at(tid);
  try {
    try {
      action(thread);
    } catch (const Refusal& refusal) {
      if (refusal_.empty())
        refusal_ = fmt::format("cannot trace {}: {}", name_of(tid), refusal.reason);
      // The others first: this one may be about to attach to them.
      thread.release();
      release_all();
      thread.detach();
    }
  } catch (const ThreadKilled&) {
    return;
  }
  if (thread.detached()) remove(tid);
}

void Supervisor::release_all() {
  if (std::exchange(releasing_, true)) return;
  for (auto& [tid, thread] : threads_) {
    thread.release();
    ptrace(PTRACE_INTERRUPT, tid, 0, 0);
  }
}

void Supervisor::kill_all() {
  for (auto& [tid, thread] : threads_) {
    kill(tid, SIGKILL);
    thread.end_trace();
  }
}

void Supervisor::handle(pid_t tid, int status) {
  const bool stopped = WIFSTOPPED(status);
  if (stopped && event_of(status) == PTRACE_EVENT_EXEC) take_over_after_exec(tid);
  const auto found = threads_.find(tid);
  if (!stopped || event_of(status) == PTRACE_EVENT_EXIT) {
    if (found != threads_.end()) {
      found->second.on_end(stopped);
      remove(tid);
    }
    early_stops_.erase(tid);
    if (stopped) ptrace(PTRACE_DETACH, tid, 0, 0);
  } else if (found == threads_.end()) {
    early_stops_[tid] = status;
  } else {
    attend(tid, [&](TracedThread& thread) { on_stop(thread, status); });
  }
}

void Supervisor::on_stop(TracedThread& thread, int status) {
  switch (event_of(status)) {
    case 0:
      if (WSTOPSIG(status) == (SIGTRAP | 0x80)) return thread.on_syscall_stop();
      return thread.on_signal(WSTOPSIG(status));
    case PTRACE_EVENT_STOP:
      return thread.on_event_stop(is_group_stop(status));
    case PTRACE_EVENT_EXEC:
      return thread.on_exec();
    default:
      adopt_child(thread, static_cast<pid_t>(Tracee(thread.id().tid).event_message()));
      thread.resume();
  }
}

// A thread that calls exec takes the id of its process's first thread, which has gone.
void Supervisor::take_over_after_exec(pid_t pid) {
  unsigned long former = 0;
  if (ptrace(PTRACE_GETEVENTMSG, pid, 0, &former) != 0 || static_cast<pid_t>(former) == pid) return;
  if (const auto first = threads_.find(pid); first != threads_.end()) {
    first->second.on_end(false);
    remove(pid);
  }
  auto node = threads_.extract(static_cast<pid_t>(former));
  if (!node) return;
  node.key() = pid;
  threads_.insert(std::move(node));
}

void Supervisor::adopt_child(const TracedThread& creator, pid_t tid) {
  int status = 0;
  if (const auto early = early_stops_.extract(tid))
    status = early.mapped();
  else if (TEMP_FAILURE_RETRY(waitpid(tid, &status, __WALL)) != tid)
    return;
  if (!WIFSTOPPED(status) || event_of(status) != PTRACE_EVENT_STOP) return handle(tid, status);
  // A preloaded library can start threads in the recorder's child. They are not the program's.
  if (!creator.runs_program()) {
    ptrace(PTRACE_DETACH, tid, 0, 0);
    return;
  }

  const auto id = static_cast<u32>(tid);
  const TaskId task{creator.is_making_thread() ? creator.id().pid : id, id};
  TracedThread& child =
      threads_.try_emplace(tid, task, creator.id(), options_, file_).first->second;
  if (releasing_ || !options_.follow_children) child.release();
  attend(tid, [&](TracedThread& thread) { thread.on_first_stop(creator, is_group_stop(status)); });
}

}  // namespace bt::record::translate
