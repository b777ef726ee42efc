#include "record/x86/ptrace/supervisor.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"
#include "record/session/target/procfs.h"

namespace bt::record {
namespace {

constexpr int kCallStop = SIGTRAP | 0x80;

int event_of(int status) { return status >> 16; }
bool is_group_stop(int status) { return WSTOPSIG(status) != SIGTRAP; }

std::string explain_ptrace_refusal(const TaskStatus& status) {
  if (const u64 tracer = status.number("TracerPid"))
    return fmt::format("{} is tracing or debugging it already", tracer);
  if (const i64 scope = kernel_setting("yama/ptrace_scope").value_or(0)) {
    return fmt::format(
        "kernel.yama.ptrace_scope is {}. Set it to 0 with sysctl, or get CAP_SYS_PTRACE", scope);
  }
  return "it needs CAP_SYS_PTRACE, or a seccomp profile forbids ptrace";
}

void warn_if_denied_privileges(pid_t id, Diagnostics& diagnostics) {
  struct stat program {};
  if (geteuid() != 0 && stat(fmt::format("/proc/{}/exe", id).c_str(), &program) == 0 &&
      ((program.st_mode & S_ISUID && program.st_uid != geteuid()) ||
       (program.st_mode & S_ISGID && program.st_gid != getegid())))
    diagnostics.warn("{} runs without its set-user-ID or set-group-ID rights, as it is traced",
                     name_of(id));
}

// SIGCONT has had its effect by the time that it is delivered.
bool is_ignored(pid_t thread, int signal) {
  const TaskStatus status(thread);
  const bool by_default =
      signal == SIGCHLD || signal == SIGURG || signal == SIGWINCH || signal == SIGCONT;
  return status.has_bit("SigIgn", signal - 1) ||
         (by_default && status.exists() && !status.has_bit("SigCgt", signal - 1));
}

}  // namespace

void Thread::resume(int signal) {
  is_stepping_ = false;
  const bool is_seen = shows_calls || mender_.needs_sight();
  if (!is_seen) mender_.lose_sight();
  request(is_seen ? PTRACE_SYSCALL : PTRACE_CONT, 0,
          reinterpret_cast<void*>(static_cast<intptr_t>(signal)));
}

void Thread::step() {
  is_stepping_ = true;
  request(PTRACE_SINGLESTEP);
}

void Thread::detach() {
  request(PTRACE_DETACH);
  is_detached_ = true;
}

// A thread that is not traced yet may start others, so look until there is no new one.
Supervisor::Supervisor(Target& target, Grip grip, std::string_view need)
    : target_(target), grip_(grip) {
  std::set<pid_t> tried;
  for (bool found_new = true; std::exchange(found_new, false);)
    for (const pid_t id : target_.threads())
      found_new |= tried.insert(id).second && seize(id, need);
  if (threads_.empty()) fail("the threads to record have ended");
}

bool Supervisor::seize(pid_t id, std::string_view need) {
  uintptr_t options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC;
  if (grip_ == Grip::kTight) options |= PTRACE_O_TRACEEXIT;
  if (grip_ == Grip::kTight && target_.options().observes_command()) options |= PTRACE_O_EXITKILL;
  if (grip_ == Grip::kTight || target_.options().follows_children())
    options |= PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
  if (Tracee(id).try_request(PTRACE_SEIZE, 0, reinterpret_cast<void*>(options)))
    return threads_.try_emplace(id, id).second;
  const TaskStatus status(id);
  const bool will_report = status.number("TracerPid") == static_cast<u64>(gettid());
  if (will_report || !status.exists() || status.is_zombie()) return false;
  const std::string refusal = fmt::format("{} needs ptrace, which was refused for {}: {}", need, id,
                                          explain_ptrace_refusal(status));
  if (!target_.is_earlier_child(status.process())) throw Error(refusal);
  if (id == status.process()) target_.diagnostics().warn("{}", refusal);
  return false;
}

// waitpid favours some threads. Taking all reports before resuming any thread starves none.
bool Supervisor::serve() {
  const bool may_leave = is_finishing_ && can_leave();
  if (reports_.empty() && !collect_report(may_leave ? WNOHANG : 0) && (may_leave || errno != EINTR))
    return false;
  if (threads_.size() > 1)
    while (collect_report(WNOHANG)) continue;
  for (size_t count = reports_.size(); count > 0 && !reports_.empty(); --count) {
    const Report report = reports_.front();
    reports_.pop_front();
    handle(report);
  }
  keep_deadlines();
  if (threads_.empty() && !target_.workload()) finish();
  return true;
}

void Supervisor::finish() {
  if (!std::exchange(is_finishing_, true)) on_finish();
}

bool Supervisor::collect_report(int wait_flags) {
  int status = 0;
  const pid_t id = waitpid(-1, &status, __WALL | wait_flags);
  if (id > 0) reports_.push_back({id, status});
  return id > 0;
}

template <class Action>
void Supervisor::attend(Thread& thread, const Action& action) {
  try {
    action();
  } catch (const ThreadKilled&) {
    return;
  }
  if (thread.is_detached_) end(thread.id(), false);
}

void Supervisor::handle(const Report& report) {
  const auto [id, status] = report;
  if (!WIFSTOPPED(status)) {
    end(id, false);
    on_process_end(id, status);
    if (Workload* workload = target_.workload(); workload && workload->pid() == id) {
      workload->note_end(status);
      finish();  // as with perf, whatever the command leaves running
    }
  } else if (event_of(status) == PTRACE_EVENT_EXIT) {
    end(id, true);
    Tracee(id).try_request(PTRACE_DETACH);
  } else if (event_of(status) == PTRACE_EVENT_EXEC) {
    handle_exec(id);
  } else if (const auto found = threads_.find(id); found != threads_.end()) {
    Thread& thread = found->second;
    attend(thread, [&, wait_status = status] { handle_stop(thread, wait_status); });
  } else if (grip_ == Grip::kTight) {
    early_stops_[id] = status;
  } else {
    start(id, status, nullptr);
  }
}

void Supervisor::handle_stop(Thread& thread, int status) {
  if (status >> 8 == kCallStop) return handle_call(thread);
  const int event = event_of(status);
  thread.in_call_ = event != 0 && event != PTRACE_EVENT_STOP;
  if (event == 0) return handle_signal(thread);
  if (event == PTRACE_EVENT_STOP) return handle_pause(thread, is_group_stop(status));
  if (grip_ == Grip::kTight) adopt_child(thread, static_cast<pid_t>(thread.event_message()));
  thread.resume();
}

void Supervisor::handle_call(Thread& thread) {
  Registers registers = thread.registers();
  thread.in_call_ = !thread.in_call_;
  if (!thread.in_call_)
    return thread.mender_.mend(thread, registers) ? thread.resume()
                                                  : on_call_exit(thread, registers);
  if (thread.mender_.note_entry()) return on_call_entry(thread, registers);
  with_deadline_.insert(thread.id());
  thread.resume();
}

void Supervisor::handle_signal(Thread& thread) {
  const siginfo_t signal = thread.signal();
  const bool is_for_recorder = is_own(signal);
  if (!is_for_recorder && !is_ignored(thread.id(), signal.si_signo)) {
    if (thread.mender_.give_up(thread)) on_call_cut(thread);
    return on_signal(thread, signal);
  }
  if (thread.is_stepping_) return thread.step();
  Registers registers = thread.registers();
  const bool goes_on = thread.mender_.mend(thread, registers);
  is_for_recorder && !goes_on ? on_signal(thread, signal) : thread.resume();
}

// Untraced, a group stop ends a BlockingCall too.
void Supervisor::handle_pause(Thread& thread, bool is_group_stop) {
  thread.in_group_stop_ = is_group_stop;
  if (is_group_stop) {
    if (thread.mender_.give_up(thread)) on_call_cut(thread);
    thread.mender_.leave_as_it_is();
  } else if (Registers registers = thread.registers(); thread.mender_.mend(thread, registers)) {
    return thread.resume();
  }
  on_pause(thread);
}

void Supervisor::handle_exec(pid_t id) {
  u64 message = id;
  Tracee(id).try_request(PTRACE_GETEVENTMSG, 0, &message);
  const auto former_id = static_cast<pid_t>(message);
  if (former_id != id) end(id, false);
  threads_.erase(former_id);
  Thread& thread = threads_.try_emplace(id, id).first->second;
  thread.in_call_ = true;
  warn_if_denied_privileges(id, target_.diagnostics());
  attend(thread, [&] { on_exec(thread, former_id); });
}

void Supervisor::adopt_child(const Thread& creator, pid_t id) {
  int status = 0;
  const auto queued = std::ranges::find(reports_, id, &Report::thread);
  if (const auto early = early_stops_.extract(id)) {
    status = early.mapped();
  } else if (queued != reports_.end()) {
    status = queued->status;
    reports_.erase(queued);
  } else if (TEMP_FAILURE_RETRY(waitpid(id, &status, __WALL)) != id) {
    return;
  }
  if (!WIFSTOPPED(status) || event_of(status) != PTRACE_EVENT_STOP) return handle({id, status});
  start(id, status, &creator);
}

void Supervisor::start(pid_t id, int status, const Thread* creator) {
  Thread& thread = threads_.try_emplace(id, id).first->second;
  thread.in_group_stop_ = is_group_stop(status);
  attend(thread, [&] { on_start(thread, creator); });
}

void Supervisor::end(pid_t id, bool is_stopped) {
  early_stops_.erase(id);
  if (!threads_.contains(id)) return;
  on_end(id, is_stopped);
  threads_.erase(id);
}

void Supervisor::interrupt(Thread& thread) {
  thread.mender_.wind_up();
  thread.try_request(PTRACE_INTERRUPT);
}

void Supervisor::keep_deadlines() {
  std::optional<CallMender::Clock::time_point> next;
  std::erase_if(with_deadline_, [&](pid_t id) {
    const auto thread = threads_.find(id);
    const auto deadline =
        thread == threads_.end() ? std::nullopt : thread->second.mender_.deadline();
    if (!deadline) return true;
    if (*deadline <= CallMender::Clock::now()) {
      thread->second.try_request(PTRACE_INTERRUPT);
      return true;
    }
    next = std::min(next.value_or(*deadline), *deadline);
    return false;
  });
  alarm_.set(next);
}

bool Supervisor::step_and_wait(Thread& thread) {
  thread.step();
  while (true) {
    if (!collect_report(0)) {
      if (errno == EINTR) continue;
      return false;
    }
    const Report report = reports_.back();
    // After an exec, the thread reports under its leader's id.
    if (report.thread != thread.id() && event_of(report.status) != PTRACE_EVENT_EXEC) continue;
    if (report.thread != thread.id() || report.status >> 8 != SIGTRAP ||
        thread.signal().si_code != TRAP_TRACE)
      return false;
    reports_.pop_back();
    thread.is_stepping_ = false;
    return true;
  }
}

}  // namespace bt::record
