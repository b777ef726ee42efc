#include "record/stacks/tracer.h"

#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "record/target/procfs.h"

namespace bt::record {
namespace {

using Clock = SampleForecast::Clock;

void resume(pid_t id, int signal = 0) {
  ptrace(PTRACE_CONT, id, nullptr, static_cast<uintptr_t>(signal));
}

siginfo_t signal_of(pid_t id) {
  siginfo_t info{};
  ptrace(PTRACE_GETSIGINFO, id, nullptr, &info);
  return info;
}

bool ends_step(const siginfo_t& info) {
  return info.si_signo == SIGTRAP && info.si_code == TRAP_TRACE;
}

[[noreturn]] void explain_ptrace_refusal(pid_t id, const TaskStatus& status) {
  const auto refuse = [&](std::string_view cause) {
    fail("software branch stacks need ptrace, which was refused for {}: {}", id, cause);
  };
  if (const u64 tracer = status.number("TracerPid"))
    refuse(fmt::format("{} is tracing or debugging it already", tracer));
  if (const i64 scope = kernel_setting("yama/ptrace_scope").value_or(0)) {
    refuse(fmt::format(
        "kernel.yama.ptrace_scope is {}. Set it to 0 with sysctl, or get CAP_SYS_PTRACE", scope));
  }
  refuse("it needs CAP_SYS_PTRACE, or a seccomp profile forbids ptrace");
  __builtin_unreachable();
}

void warn_if_denied_privileges(pid_t id) {
  struct stat program {};
  if (geteuid() != 0 && stat(fmt::format("/proc/{}/exe", id).c_str(), &program) == 0 &&
      program.st_mode & (S_ISUID | S_ISGID))
    warn("{} is a set-user-ID or set-group-ID program; while traced, it runs as you", name_of(id));
}

}  // namespace

Tracer::Tracer(Target& target, u64 period_ns, OnSample on_sample)
    : target_(target), period_ns_(period_ns), on_sample_(std::move(on_sample)) {
  attach();
}

// A thread that is not traced yet may start others, so look until there is no new one.
void Tracer::attach() {
  for (bool found_new = true; std::exchange(found_new, false);)
    for (const pid_t id : target_.threads()) found_new |= !threads_.contains(id) && seize(id);
  if (threads_.empty()) fail("the threads to record have ended");
  // Until its exec, a command's process runs our code.
  if (target_.options().observes_command()) return;
  for (auto& [id, thread] : threads_) prepare_sampling(id, thread);
}

bool Tracer::seize(pid_t id) {
  uintptr_t options = PTRACE_O_TRACEEXEC;
  if (target_.options().follows_children())
    options |= PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
  if (ptrace(PTRACE_SEIZE, id, nullptr, options) != 0) {
    const TaskStatus status(id);
    const bool will_report = status.number("TracerPid") == static_cast<u64>(gettid());
    if (will_report || !status.exists() || status.is_zombie()) return false;
    explain_ptrace_refusal(id, status);
  }
  threads_[id];
  return true;
}

void Tracer::prepare_sampling(pid_t id, Thread& thread) {
  const pid_t process = TaskStatus(id).process();
  if (closing_ || !process) return;
  try {
    thread.process = processes_[process].lock();
    if (!thread.process)
      processes_[process] = thread.process = std::make_shared<Process>(process, id);
    thread.timer = ThreadTimer(id, period_ns_);
    thread.timer.set_running(sampling_);
  } catch (const Error& error) {
    if (!std::exchange(has_warned_, true))
      warn("thread {}, and perhaps later ones, will have no samples: {}", id, error.what());
  }
}

Tracer::~Tracer() {
  sharing_.leave();
  closing_ = true;
  sampling_ = false;
  for (auto& [id, thread] : threads_) thread.timer = {};
  // A thread takes SIGSTOP off its queue and stops for us in one step. In a group stop it takes
  // nothing, but the SIGCONT that ends the stop will discard the signal.
  const auto is_about_to_stop = [](const auto& entry) {
    const TaskStatus status(entry.first);
    return !entry.second.in_group_stop && !status.is_zombie() &&
           status.has_signal("SigPnd", SIGSTOP);
  };
  for (bool waiting = true; waiting;) {
    waiting = std::ranges::any_of(threads_, is_about_to_stop);
    handle_reports();
    if (waiting) usleep(1000);
  }
}

void Tracer::set_sampling(bool on) {
  if (std::exchange(sampling_, on) == on) return;
  for (const auto& [id, thread] : threads_) thread.timer.set_running(on);
}

bool Tracer::serve() {
  if (reports_.empty() && !await_report()) return errno == EINTR;
  forecast_.note_report(Clock::now());
  handle_reports();
  return target_.workload() ? !workload_ended_ : !threads_.empty();
}

// A thread would stand still while our CPU wakes up, so we are awake when its sample is due.
bool Tracer::await_report() {
  if (const auto window = forecast_.window()) {
    if (const auto early = window->start - Clock::now(); early.count() > 0) {
      alarm_.ring_in(early);
      if (!collect_report(0)) return false;
      alarm_.cancel();
      return true;
    }
    while (Clock::now() < window->end)
      if (collect_report(WNOHANG)) return true;
  }
  return collect_report(0);
}

bool Tracer::collect_report(int wait_flags) {
  int status = 0;
  const pid_t id = waitpid(-1, &status, __WALL | wait_flags);
  if (id > 0) reports_.push_back({id, status});
  return id > 0;
}

// waitpid favours some threads. Taking all reports before resuming any thread starves none.
void Tracer::handle_reports() {
  if (threads_.size() > 1 || closing_)
    while (collect_report(WNOHANG)) continue;
  for (size_t count = reports_.size(); count > 0; --count) {
    const Report report = reports_.front();
    reports_.pop_front();
    handle(report);
  }
}

void Tracer::handle(const Report& report) {
  const auto [id, status] = report;
  if (!WIFSTOPPED(status) || status >> 8 != SIGSTOP) sharing_.note_event(id, !WIFSTOPPED(status));
  if (!WIFSTOPPED(status)) {
    threads_.erase(id);
    if (const auto process = processes_.find(id); process != processes_.end())
      processes_.erase(process);
    if (Workload* workload = target_.workload(); workload && workload->pid() == id) {
      workload->note_end(status);
      workload_ended_ = true;
    }
    return;
  }
  const int event = status >> 16;
  const int signal = WSTOPSIG(status);
  if (event == PTRACE_EVENT_EXEC) return handle_exec(id);
  const auto [entry, is_new] = threads_.try_emplace(id);
  Thread& thread = entry->second;
  if (is_new) prepare_sampling(id, thread);
  thread.in_group_stop = event == PTRACE_EVENT_STOP && signal != SIGTRAP;
  if (thread.in_group_stop)
    ptrace(PTRACE_LISTEN, id, nullptr, nullptr);
  else if (event)
    resume(id);
  else
    handle_signal(id, thread, signal);
}

// The thread that called exec now has its leader's id, and a new address space.
void Tracer::handle_exec(pid_t id) {
  unsigned long former_id = id;
  ptrace(PTRACE_GETEVENTMSG, id, nullptr, &former_id);
  const std::shared_ptr<Process> process = processes_[id].lock();
  threads_.erase(static_cast<pid_t>(former_id));
  threads_.erase(id);
  if (process) process->memory = ProcessMemory(id);
  prepare_sampling(id, threads_[id]);
  warn_if_denied_privileges(id);
  resume(id);
}

void Tracer::handle_signal(pid_t id, Thread& thread, int signal) {
  const siginfo_t info = signal_of(id);
  if (thread.is_stepping && ends_step(info)) {
    thread.is_stepping = false;
    return resume(id);
  }
  const std::optional<ThreadState> state = read_thread_state(id);
  const bool is_ours = ThreadTimer::has_sent(info);
  if (state) thread.wait.undo_if_needless(id, *state, is_ours ? 0 : signal);
  if (!is_ours) return resume(id, signal);

  bool has_stepped = false;
  RseqArea rseq;
  if (sampling_ && state && thread.process) {
    rseq = read_rseq_area(id, thread.process->memory);
    on_sample_({thread.process->id, id, *state, rseq, thread.process->memory, [&] {
                  if (!std::exchange(has_stepped, true)) thread.timer.set_running(false);
                  return step(id, thread);
                }});
  }
  if (has_stepped)
    thread.timer.set_running(true);
  else
    sharing_.note_sample(id, rseq.cpu);
  if (!has_stepped || !thread.is_stepping) resume(id);
  if (sharing_.has_choice() && !sharing_.is_active()) forecast_.note_resumption(Clock::now());
}

// Any other report of the thread is left in the queue, to be handled as usual.
bool Tracer::step(pid_t id, Thread& thread) {
  thread.is_stepping = true;
  if (ptrace(PTRACE_SINGLESTEP, id, nullptr, nullptr) != 0) return false;
  while (true) {
    if (!collect_report(0)) {
      if (errno == EINTR) continue;
      return false;
    }
    const Report report = reports_.back();
    // After an exec, the thread reports under its leader's id.
    if (report.thread != id && report.status >> 16 != PTRACE_EVENT_EXEC) continue;
    if (report.thread != id || report.status >> 8 != SIGTRAP || !ends_step(signal_of(id)))
      return false;
    reports_.pop_back();
    thread.is_stepping = false;
    return true;
  }
}

}  // namespace bt::record
