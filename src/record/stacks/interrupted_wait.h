#pragma once

#include <sys/types.h>

#include <array>
#include <chrono>

#include "record/stacks/stopped_thread.h"

namespace bt::record {

// The kernel drops a signal that a program ignores, such as SIGCHLD, unless the program is traced.
// Then the signal wakes the thread, and the few system calls that never restart fail with EINTR,
// which the program would not have seen. This puts one thread back into such a call.
class InterruptedWait {
 public:
  // `thread` is stopped for `signal`, which is 0 for one that the tracer swallows.
  void undo_if_needless(pid_t thread, const ThreadState& state, int signal);

 private:
  // A restart begins the time-out anew, so a stream of signals could put it off for ever. These
  // recognize the call that was restarted last.
  std::array<u64, 16> registers_{};
  u64 sleeps_ = 0;
  std::chrono::steady_clock::time_point first_restart_;
};

}  // namespace bt::record
