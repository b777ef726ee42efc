#pragma once

#include <sys/types.h>

#include <csignal>

#include "base/file.h"

namespace bt::record {

// Sends a thread SIGSTOP whenever it has run for a period and is in user code. No program can block
// or catch that signal, and as it arrives in user code, it interrupts no system call. The tracer
// swallows it. The clock stands while the thread is stopped, so the thread always gets on.
class ThreadTimer {
 public:
  ThreadTimer() = default;
  // Starts disabled. Invalid if the thread has gone; throws if the kernel refuses.
  ThreadTimer(pid_t thread, u64 period_ns);

  void set_running(bool running) const;
  // From now on.
  void set_interval(u64 period_ns) const;
  // Tells our SIGSTOP from anyone else's.
  static bool has_sent(const siginfo_t& info);

 private:
  FileDescriptor event_;
};

}  // namespace bt::record
