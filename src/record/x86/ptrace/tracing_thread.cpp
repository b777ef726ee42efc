#include "record/x86/ptrace/tracing_thread.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <semaphore>

#include "base/error.h"

namespace bt::record {
namespace {

void prepare_signals() {
  struct sigaction action {};
  action.sa_handler = [](int) {};
  action.sa_flags = SA_ONSTACK;  // it may arrive while the stack pointer is the program's
  sigaction(kWakeSignal, &action, nullptr);
  sigset_t wake;
  sigemptyset(&wake);
  sigaddset(&wake, kWakeSignal);
  pthread_sigmask(SIG_UNBLOCK, &wake, nullptr);
  // Otherwise each stop would wake the main thread too.
  action.sa_handler = SIG_DFL;
  action.sa_flags = SA_NOCLDSTOP;
  sigaction(SIGCHLD, &action, nullptr);
}

}  // namespace

TracingThread::TracingThread(SignalQueue& signals,
                             const std::function<std::unique_ptr<Supervisor>()>& make)
    : signals_(signals), ended_signal_(eventfd(0, EFD_CLOEXEC)) {
  if (!ended_signal_) fail_errno("eventfd");
  signals.catch_suspension();
  prepare_signals();
  const auto settled = std::make_shared<std::binary_semaphore>(0);
  thread_ = std::thread([&, settled] {
    bool attached = false;
    try {
      const std::unique_ptr<Supervisor> supervisor = make();
      attached = true;
      settled->release();
      while (supervisor->serve()) {
        if (stopping_) supervisor->finish();
        if (const bool suspends = should_suspend_; suspends != is_suspended_) {
          supervisor->set_suspended(suspends);
          is_suspended_ = suspends;
        }
      }
    } catch (...) {
      failure_ = std::current_exception();
    }
    ended_ = true;
    eventfd_write(ended_signal_.get(), 1);
    if (!attached) settled->release();
  });
  settled->acquire();
  if (ended_ && failure_) stop();
}

TracingThread::~TracingThread() { join(); }

// The threads first get time to act on their own Ctrl-Z, for which they need the supervisor.
void TracingThread::suspend_if_asked() {
  if (!signals_.take_suspension()) return;
  set_suspended(true);
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  raise(SIGSTOP);
  set_suspended(false);
}

void TracingThread::set_suspended(bool suspended) {
  should_suspend_ = suspended;
  while (is_suspended_ != suspended && !ended_) wake();
}

void TracingThread::stop() {
  join();
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

// A signal that comes just before the thread's wait does not end it, so callers repeat this.
void TracingThread::wake() {
  pthread_kill(thread_.native_handle(), kWakeSignal);
  pollfd end{fd(), POLLIN, 0};
  poll(&end, 1, 10);
}

void TracingThread::join() {
  if (!thread_.joinable()) return;
  stopping_ = true;
  while (!ended_) wake();
  thread_.join();
}

}  // namespace bt::record
