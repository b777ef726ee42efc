#pragma once

#include <memory>

#include "record/x86/exact_trace/call_timer.h"
#include "record/x86/exact_trace/running_process.h"
#include "record/x86/exact_trace/translated_space.h"
#include "record/x86/ptrace/supervisor.h"

namespace bt::record::exact_trace {

// Thrown for what a program cannot do under the translator. The thread's registers are the
// program's own, so that it can be let go.
struct Refusal {
  std::string reason;
};

// One thread of the program. It stops at every system call and signal; whenever the kernel is to
// see its registers, they are first made the program's own.
class TracedThread {
 public:
  TracedThread(Thread& thread, TaskId id, TaskId parent, const TraceOptions& options,
               TraceFile& file)
      : thread_(&thread), id_(id), parent_(parent), options_(options), file_(file) {}

  TaskId id() const { return id_; }
  // Once its trace has ended.
  const Counts& counts() const { return counts_; }
  bool was_refused_input() const { return was_refused_input_; }
  // From now on, the thread's next stop detaches it.
  void release() { releasing_ = true; }
  bool detached() const { return detached_; }
  bool has_fired() const { return notes_.end == perfdata::ThreadNotes::End::kTrigger; }
  // For a thread of a program that is running already. Its trace begins at a later stop.
  void attach(std::shared_ptr<RunningProcess> process);
  // Null once that has happened.
  const std::shared_ptr<RunningProcess>& awaited_process() const { return awaited_; }
  // Why the translator's memory has stayed in the program; empty if it has not.
  const std::string& left_behind() const { return left_behind_; }

  // Each of these takes a stopped thread, and resumes it unless it throws.
  void on_syscall_entry(const Registers& registers);
  void on_syscall_exit(const Registers& registers);
  void on_signal(siginfo_t info);
  void on_pause();
  // `thread` is what it has become.
  void on_exec(Thread& thread);
  // For a thread or process that `creator` is making.
  void on_first_stop(const TracedThread& creator);
  // After a Refusal.
  void detach();

  // The system call has ended, and a signal or a pause is next.
  void on_syscall_cut();

  bool is_making_thread() const;
  // False until the recorder's child has become the program.
  bool runs_program() const { return space_ != nullptr; }
  // Ends the trace. `stopped` says whether the thread's registers can still be read.
  void on_end(bool stopped);
  // Without what is still in its log.
  void end_trace();

 private:
  enum class Syscall { kNone, kTrap, kProgram, kExec };

  bool adapt_syscall();
  void finish_adapted_syscall();
  void on_new_program();
  void join_running_process();
  void leave_system_call();
  void note_signal(const siginfo_t& info);
  bool fires_trigger(const TranslatedSpace::Recovery& recovery);
  void withdraw_region(TranslatedSpace& space);
  void find_callers(std::vector<u64>& callers);
  std::shared_ptr<TranslatedSpace> make_space() const;
  std::unique_ptr<Follower> make_follower() const;
  void join(std::shared_ptr<TranslatedSpace> space);
  void leave_space();
  TranslatedSpace::Recovery make_native();
  void enter_handler(u64 interrupted);
  void run_translated(const TranslatedSpace::Recovery& recovery = {});

  Thread* thread_;
  TaskId id_;
  TaskId parent_;
  const TraceOptions& options_;
  TraceFile& file_;
  std::shared_ptr<TranslatedSpace> space_;  // null before the first exec
  std::shared_ptr<SeccompFilters> filters_ = std::make_shared<SeccompFilters>();  // the process's
  u32 slot_ = 0;
  bool borrows_space_ = false;  // from another process, as after vfork
  std::unique_ptr<Follower> trace_;
  Counts counts_;
  bool was_refused_input_ = false;
  perfdata::ThreadNotes notes_;
  CallTimer timer_;
  std::shared_ptr<RunningProcess> awaited_;
  bool began_untraced_ = false;  // its program did
  std::string left_behind_;

  Registers registers_{};
  bool native_ = true;    // the registers are the program's own
  bool probing_ = false;  // it runs one untranslated instruction, which should fault
  bool releasing_ = false;
  bool detached_ = false;

  // The last system call:
  Syscall in_ = Syscall::kNone;
  u64 syscall_number_ = 0;
  std::optional<CallArguments> own_arguments_;  // if the kernel got another call
  u64 clone_flags_ = 0;
  u64 entered_at_ = 0;
  bool is_at_entry_ = false;
};

}  // namespace bt::record::exact_trace
