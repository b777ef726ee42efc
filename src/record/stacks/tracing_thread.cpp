#include "record/stacks/tracing_thread.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <semaphore>

#include "base/error.h"
#include "record/stacks/wake_signal.h"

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
  // Otherwise each sample would wake the writing thread too.
  action.sa_handler = SIG_DFL;
  action.sa_flags = SA_NOCLDSTOP;
  sigaction(SIGCHLD, &action, nullptr);
}

}  // namespace

TracingThread::TracingThread(Target& target, u64 period_ns,
                             const std::function<std::unique_ptr<Sampler>()>& make_sampler)
    : ended_signal_(eventfd(0, EFD_CLOEXEC)) {
  if (!ended_signal_) fail_errno("eventfd");
  prepare_signals();
  const auto settled = std::make_shared<std::binary_semaphore>(0);
  thread_ = std::thread([&, period_ns, settled] {
    bool attached = false;
    try {
      const std::unique_ptr<Sampler> sampler = make_sampler();
      Tracer tracer(target, period_ns,
                    [&](const SampledThread& thread) { sampler->sample(thread); });
      attached = true;
      settled->release();
      while (!stopping_ && tracer.serve()) {
        const bool on = should_sample_;
        tracer.set_sampling(on);
        is_sampling_ = on;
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

void TracingThread::set_sampling(bool on) {
  should_sample_ = on;
  while (is_sampling_ != on && !ended_) wake();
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
