#pragma once

#include <deque>
#include <map>
#include <set>

#include "record/session/target/target.h"
#include "record/x86/ptrace/call_mender.h"
#include "record/x86/ptrace/wake_signal.h"

namespace bt::record {

// A thread under the supervisor.
class Thread : public Tracee {
 public:
  using Tracee::Tracee;

  // Each of these ends the thread's stop.
  void resume(int signal = 0);
  void step();
  // It stays in its group stop, and is reported when that ends.
  void listen() { request(PTRACE_LISTEN); }
  void detach();

  bool is_stepping() const { return is_stepping_; }
  bool in_group_stop() const { return in_group_stop_; }
  const CallMender& mender() const { return mender_; }

  // Whether it stops at the entry and exit of its system calls.
  bool shows_calls = false;

 private:
  friend class Supervisor;

  CallMender mender_;
  bool in_call_ = false;
  bool is_stepping_ = false;
  bool in_group_stop_ = false;
  bool is_detached_ = false;
};

// Follows the target's threads with ptrace through clone, exec, signals and job control, and hides
// from the program what ptrace changes. A recorder derives from it, and hears only of what would
// have happened untraced: never of an ignored signal, or of a call being taken up again after one.
//
// ptrace ties the threads to the thread that makes the supervisor. Those that are left are let go
// when that one exits, which unlike PTRACE_DETACH wakes none of them from a system call.
class Supervisor {
 public:
  Supervisor(const Supervisor&) = delete;
  virtual ~Supervisor() = default;

  // Waits until something happens to a thread or kWakeSignal comes, and deals with it. False once
  // the threads may be left to themselves.
  bool serve();
  // Begins to end the recording. The command's end does so too.
  void finish();
  // While the recorder is stopped, so is every thread that needs it.
  virtual void set_suspended(bool) {}

 protected:
  enum class Grip : u8 {
    kLoose,
    // Each thread's creator and last registers are known. A command dies with the recorder.
    kTight,
  };

  // `need` completes "... needs ptrace".
  Supervisor(Target& target, Grip grip, std::string_view need);

  // These are for a stopped thread, and end its stop. `creator` is null unless the grip is tight.
  virtual void on_start(Thread& thread, const Thread* creator) = 0;
  // A thread that calls exec takes the id of its process's first thread, which has ended.
  virtual void on_exec(Thread& thread, pid_t former_id) = 0;
  virtual void on_call_entry(Thread& thread, const Registers& registers) = 0;
  virtual void on_call_exit(Thread& thread, const Registers& registers) = 0;
  virtual void on_signal(Thread& thread, const siginfo_t& signal) = 0;
  // After an interrupt, and at the start and end of a group stop.
  virtual void on_pause(Thread& thread) = 0;

  // In place of on_call_exit, just before the signal or pause that has ended the call.
  virtual void on_call_cut(Thread&) {}
  // Also when it has been detached. `is_stopped` says whether its registers can still be read.
  virtual void on_end(pid_t thread, bool is_stopped) = 0;
  virtual void on_process_end(pid_t, int /*wait_status*/) {}
  virtual void on_finish() = 0;
  // After on_finish.
  virtual bool can_leave() = 0;
  // A signal that the recorder has sent, and that the program will not see.
  virtual bool is_own(const siginfo_t&) const { return false; }

  Target& target() const { return target_; }
  bool is_finishing() const { return is_finishing_; }
  std::map<pid_t, Thread>& threads() { return threads_; }
  // Brings a thread to a stop at which it can be let go.
  void interrupt(Thread& thread);
  // Runs one instruction. After false, something else has happened, which is handled as usual.
  bool step_and_wait(Thread& thread);

 private:
  struct Report {
    pid_t thread;
    int status;
  };

  bool seize(pid_t id, std::string_view need);
  bool collect_report(int wait_flags);
  void handle(const Report& report);
  void handle_stop(Thread& thread, int status);
  void handle_call(Thread& thread);
  void handle_signal(Thread& thread);
  void handle_pause(Thread& thread, bool is_group_stop);
  void handle_exec(pid_t id);
  void adopt_child(const Thread& creator, pid_t id);
  void start(pid_t id, int status, const Thread* creator);
  void end(pid_t id, bool is_stopped);
  template <class Action>
  void attend(Thread& thread, const Action& action);
  void keep_deadlines();

  Target& target_;
  const Grip grip_;
  std::map<pid_t, Thread> threads_;
  std::map<pid_t, int> early_stops_;  // of children whose creator has not yet told of them
  std::deque<Report> reports_;
  std::set<pid_t> with_deadline_;
  WakeAlarm alarm_;
  bool is_finishing_ = false;
};

}  // namespace bt::record
