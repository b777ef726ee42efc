#pragma once

#include <csignal>
#include <utility>

#include "base/file.h"

namespace bt::record {

// Turns the signals that concern a recorder into a file to poll. They stay blocked, so make it
// after the workload, which would inherit that, and before any thread.
class SignalQueue {
 public:
  SignalQueue();

  int fd() const { return fd_.get(); }
  // Ctrl-Z then becomes a request, for a recorder that must prepare for being stopped.
  void catch_suspension();
  // SIGUSR2 then asks for a new file.
  void catch_switch();
  // Ends the recording, and the command, as SIGTERM would.
  void request_end();
  // Takes in what has arrived, without waiting.
  void read();

  // The latest of SIGINT, SIGTERM and SIGHUP, or 0.
  int end_signal() const { return end_signal_; }
  // The terminal signals the whole process group, so the workload has had it too.
  bool came_from_terminal() const { return from_terminal_; }
  bool was_end_requested() const { return was_end_requested_; }
  bool take_switch() { return std::exchange(switch_, false); }
  bool take_suspension() { return std::exchange(suspension_, false); }

 private:
  void add(int signal);

  sigset_t signals_{};
  FileDescriptor fd_;
  int end_signal_ = 0;
  bool from_terminal_ = false;
  bool suspension_ = false;
  bool switch_ = false;
  bool was_end_requested_ = false;
};

}  // namespace bt::record
