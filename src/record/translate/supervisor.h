#pragma once

#include <map>

#include "record/translate/traced_thread.h"

namespace bt::record::translate {

// Keeps the traced threads, and hands each the stops that concern it.
class Supervisor {
 public:
  // Attaches to a child that has not yet called exec.
  static void seize(pid_t pid);
  Supervisor(pid_t pid, const TraceOptions& options, TraceFile& file);

  // `status` is waitpid's.
  void handle(pid_t tid, int status);
  // Ends the trace of each thread at its next stop, and lets it run on untraced.
  void release_all();
  // For when their state is lost. Their traces end where they were last read.
  void kill_all();

  bool has_threads() const { return !threads_.empty(); }
  // Of the threads that have ended.
  u64 branches() const { return branches_; }
  const std::string& refusal() const { return refusal_; }

 private:
  void on_stop(TracedThread& thread, int status);
  void adopt_child(const TracedThread& creator, pid_t tid);
  void take_over_after_exec(pid_t pid);
  template <class Action>
  void attend(pid_t tid, const Action& action);
  void remove(pid_t tid);

  const TraceOptions& options_;
  TraceFile& file_;
  std::map<pid_t, TracedThread> threads_;
  std::map<pid_t, int> early_stops_;  // of children whose creator has not yet told of them
  bool releasing_ = false;
  std::string refusal_;
  u64 branches_ = 0;
};

}  // namespace bt::record::translate
