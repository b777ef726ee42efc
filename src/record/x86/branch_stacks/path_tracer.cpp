#include "record/x86/branch_stacks/path_tracer.h"

#include <sys/syscall.h>

#include <algorithm>

#include "base/error.h"
#include "record/session/events/sampling.h"
#include "record/session/target/procfs.h"

namespace bt::record {
namespace {

using Clock = PathSchedule::Clock;

// In instructions' worth of time. Long paths forget where they started, and many short ones see
// more of the run.
constexpr u64 kUsualLength = 8'000;
// Single-stepping takes a thousand times as long, so checked paths are short and frequent.
constexpr u64 kCheckedLength = 1'000;
constexpr int kCheckedHaste = 3;
constexpr u64 kLengthPerHistoryEntry = 32;
constexpr std::chrono::seconds kCodeVersionLife{1};

u64 mean_length(const PathSettings& settings) {
  return std::max(settings.check ? kCheckedLength : kUsualLength,
                  kLengthPerHistoryEntry * settings.history_depth);
}

}  // namespace

PathTracer::PathTracer(Target& target, const PathSettings& settings, PathStatistics& statistics)
    : Supervisor(target, Grip::kLoose, "-b in software"),
      settings_(settings),
      statistics_(statistics),
      schedule_(settings.sample_period / (settings.check ? kCheckedHaste : 1),
                mean_length(settings)) {
  // Until its exec, a command's process runs our code.
  if (target.options().observes_command()) return;
  for (auto& [id, thread] : threads()) {
    follow(thread);
    // Its calls are seen only from its next stop on, and one that waits may have none.
    thread.try_request(PTRACE_INTERRUPT);
  }
}

PathTracer::~PathTracer() {
  if (is_finishing()) return;
  try {
    finish();
    while (serve()) continue;
  } catch (const std::exception& error) {
    target().diagnostics().warn("the program may be left stopped: {}", error.what());
  }
}

void PathTracer::follow(Thread& thread) {
  const pid_t id = thread.id();
  const pid_t process = TaskStatus(id).process();
  if (is_finishing() || !process) return;
  Followed& followed = followed_[id] = {};
  thread.shows_calls = true;
  if (id == process) ptrace_users_.note_program(id);
  try {
    followed.process = processes_[process].lock();
    if (!followed.process)
      processes_[process] = followed.process = std::make_shared<Process>(process, id);
    followed.timer = ThreadTimer(id, schedule_.first_interval());
    followed.timer.set_running(!is_suspended_);
  } catch (const Error& error) {
    if (!std::exchange(has_warned_, true))
      target().diagnostics().warn("thread {}, and perhaps later ones, will have no paths: {}", id,
                                  error.what());
  }
}

void PathTracer::on_start(Thread& thread, const Thread*) {
  follow(thread);
  on_pause(thread);
}

void PathTracer::on_exec(Thread& thread, pid_t former_id) {
  const std::shared_ptr<Process> process = processes_[thread.id()].lock();
  followed_.erase(former_id);
  if (process) process->memory = ProcessMemory(thread.id());
  follow(thread);
  thread.resume();
}

void PathTracer::on_call_entry(Thread& thread, const Registers&) {
  CallWatch::note_entry(followed_[thread.id()].credit);
  thread.resume();
}

void PathTracer::on_call_exit(Thread& thread, const Registers& registers) {
  if (registers.orig_rax == SYS_ptrace && static_cast<i64>(registers.rax) == -EPERM)
    ptrace_users_.note_refused_call(thread.id());
  thread.shows_calls = watch_.note_exit(followed_[thread.id()].credit, registers.orig_rax,
                                        thread.mender().has_mended()) &&
                       !is_finishing() && !is_suspended_;
  thread.resume();
}

void PathTracer::on_pause(Thread& thread) {
  thread.in_group_stop() ? thread.listen() : thread.resume();
}

void PathTracer::on_signal(Thread& thread, const siginfo_t& signal) {
  const bool ends_step =
      thread.is_stepping() && signal.si_signo == SIGTRAP && signal.si_code == TRAP_TRACE;
  if (!is_own(signal)) return thread.resume(ends_step ? 0 : signal.si_signo);
  const Followed& followed = followed_[thread.id()];
  if (is_suspended_ || !followed.process || is_finishing()) return thread.resume();
  followed.timer.set_interval(schedule_.next_interval());
  find_path(thread, followed);
}

void PathTracer::find_path(Thread& thread, const Followed& followed) {
  const Clock::time_point start = Clock::now();
  const u64 time = time_by(settings_.clock);
  ProcessMemory& memory = followed.process->memory;
  update_code_version(memory);
  memory_.reset(memory, thread.id());
  const std::optional<CpuRegisters> registers = prepare_look_ahead(thread, memory, memory_);
  if (!registers) {
    ++statistics_.endings[Ending::kUnsupportedState];
    return thread.resume();
  }
  const Path& path = look_ahead_.run(*registers, schedule_.next_length(), memory_,
                                     [&](VectorState& out) { return read_vectors(thread, out); });
  if (!settings_.check)
    thread.resume();
  else if (!confirm(thread, followed, path))
    return;
  ++statistics_.endings[path.ending];
  settings_.deliver({followed.process->id, thread.id(), time, *registers, path});
  if (!settings_.check) schedule_.note_stop(start, Clock::now());
}

bool PathTracer::confirm(Thread& thread, const Followed& followed, const Path& path) {
  followed.timer.set_running(false);
  const Verdict verdict = check_by_stepping(thread, path, [&] { return step_and_wait(thread); });
  followed.timer.set_running(true);
  if (!thread.is_stepping()) thread.resume();
  statistics_.confirmed += verdict == Verdict::kConfirmed && path.instructions;
  statistics_.refuted += verdict == Verdict::kRefuted;
  return verdict == Verdict::kConfirmed;
}

// Versions also expire, which bounds the harm of a change that no record tells of.
void PathTracer::update_code_version(ProcessMemory& memory) {
  if (!settings_.mapping_activity) return;
  const auto now = Clock::now();
  const u64 activity = settings_.mapping_activity();
  if (std::exchange(last_activity_, activity) != activity ||
      now - last_change_ > kCodeVersionLife) {
    oldest_valid_code_version_ = newest_code_version_ + 1;
    last_change_ = now;
  }
  if (memory.code_version() < oldest_valid_code_version_)
    memory.set_code_version(++newest_code_version_);
}

void PathTracer::on_process_end(pid_t process, int wait_status) {
  processes_.erase(process);
  ptrace_users_.note_end(process, wait_status);
}

void PathTracer::set_suspended(bool suspended) {
  is_suspended_ = suspended;
  for (const auto& [id, followed] : followed_) followed.timer.set_running(!suspended);
  if (suspended)
    for (auto& [id, thread] : threads()) thread.shows_calls = false;
}

void PathTracer::on_finish() {
  for (auto& [id, followed] : followed_) followed.timer = {};
  for (auto& [id, thread] : threads())
    if (thread.mender().is_mid_transfer()) interrupt(thread);
}

// A thread takes SIGSTOP off its queue and stops for us in one step. In a group stop it takes
// nothing, but the SIGCONT that ends the stop will discard the signal.
bool PathTracer::can_leave() {
  bool can = true;
  for (auto& [id, thread] : threads()) {
    const TaskStatus status(id);
    if (status.is_zombie() || thread.in_group_stop()) continue;
    can &= !thread.mender().is_mid_transfer() && !status.has_bit("SigPnd", SIGSTOP - 1);
  }
  return can;
}

}  // namespace bt::record
