#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <memory>
#include <thread>

#include "record/x86/ptrace/supervisor.h"

namespace bt::record {

// The thread on which a supervisor runs. The main thread stays free for signals and for the file.
class TracingThread {
 public:
  // Returns once the target is traced, or throws why it cannot be. `make` runs on the new thread.
  TracingThread(SignalQueue& signals, const std::function<std::unique_ptr<Supervisor>()>& make);
  ~TracingThread();

  // Readable once the thread has ended by itself.
  int fd() const { return ended_signal_.get(); }
  bool has_ended() const { return ended_; }
  // Acts on a Ctrl-Z, if the signals have had one.
  void suspend_if_asked();
  // Lets the target go. Throws what ended the thread early, if anything did.
  void stop();

 private:
  void set_suspended(bool suspended);
  void wake();
  void join();

  SignalQueue& signals_;
  FileDescriptor ended_signal_;
  std::atomic<bool> should_suspend_ = false;
  std::atomic<bool> is_suspended_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> ended_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace bt::record
