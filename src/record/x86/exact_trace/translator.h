#pragma once

#include "record/x86/exact_trace/traced_thread.h"

// An exact trace, at a few times the program's own cost. Each block of the program's code is copied
// once into a fragment, in a region that the recorder shares with the program (layout.h). A
// fragment does what its block does, and appends the way that it left to its thread's log. Direct
// exits are linked to their fragments when first taken; indirect ones go through a table.
//
// The recorder does all else from outside, at ptrace stops: it translates what is missing, drops
// what the program has unmapped or rewritten, and takes full logs, which it encodes as Intel PT so
// that perf reads the file too.
//
// The program must see only itself. Its stack holds its own return addresses, and before the kernel
// or a signal handler sees a thread's registers, they are made those that it would have had
// untraced (TracedThread). That is also how a thread is let go. What cannot be kept faithful is a
// Refusal: the trace ends there and says why, and the program runs on.
//
// A program that was attached to outlives the recorder. Its threads are then in its own code, in
// translated code that leads back there at the next system call or trap (Stubs), or on a detour
// that restores them (RemoteCalls).
namespace bt::record::exact_trace {

// What a trace has come to. It outlives the translator.
struct TraceOutcome {
  std::optional<TraceFile> file;  // made once the command is traced
  Counts counts;
  bool was_refused_input = false;  // it read its standard input, which is not open for that
  std::string refusal;             // why the trace ended before the program did
  bool has_fired = false;
  std::string left_behind;  // why the translator's memory has stayed in a program
};

// Runs the command's threads in translated code, and hands each the stops that concern it.
class Translator final : public Supervisor {
 public:
  // The target is a command that has not yet called exec, or running processes.
  Translator(Target& target, const TraceOptions& options, const OutputOptions& output,
             TraceOutcome& outcome);
  // The traces of threads that are left end where last read. A command's threads die.
  ~Translator() override;

 private:
  void on_start(Thread& thread, const Thread* creator) override;
  void on_exec(Thread& thread, pid_t former_id) override;
  void on_call_entry(Thread& thread, const Registers& registers) override;
  void on_call_exit(Thread& thread, const Registers& registers) override;
  void on_call_cut(Thread& thread) override { traced_.at(thread.id()).on_syscall_cut(); }
  void on_signal(Thread& thread, const siginfo_t& signal) override;
  void on_pause(Thread& thread) override;
  void on_end(pid_t thread, bool is_stopped) override;
  // Ends the trace of each thread at its next stop, and lets it run on untraced.
  void on_finish() override;
  bool can_leave() override { return traced_.empty(); }

  TracedThread& attach(Thread& thread, std::shared_ptr<RunningProcess> process);
  template <class Action>
  void attend(const Thread& thread, const Action& action);

  const TraceOptions& options_;
  TraceOutcome& outcome_;
  std::map<pid_t, TracedThread> traced_;
};

}  // namespace bt::record::exact_trace
