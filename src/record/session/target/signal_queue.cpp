#include "record/session/target/signal_queue.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include "base/error.h"

namespace bt::record {
namespace {

bool is_ignored(int signal) {
  struct sigaction action {};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

}  // namespace

SignalQueue::SignalQueue() {
  // A closed pipe and a file size limit then fail the write, which is reported.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);  // were it ignored, children would leave no status
  sigemptyset(&signals_);
  for (const int signal : {SIGINT, SIGTERM, SIGCHLD}) sigaddset(&signals_, signal);
  if (!is_ignored(SIGHUP)) sigaddset(&signals_, SIGHUP);  // as under nohup
  pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  fd_ = FileDescriptor(signalfd(-1, &signals_, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd_) fail_errno("signalfd");
}

void SignalQueue::catch_suspension() {
  if (!is_ignored(SIGTSTP)) add(SIGTSTP);
}

void SignalQueue::catch_switch() { add(SIGUSR2); }

void SignalQueue::request_end() {
  if (end_signal_) return;
  end_signal_ = SIGTERM;
  was_end_requested_ = true;
}

void SignalQueue::add(int signal) {
  sigaddset(&signals_, signal);
  pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  signalfd(fd_.get(), &signals_, 0);
}

void SignalQueue::read() {
  signalfd_siginfo arrived[8];  // each of the signals is pending at most once
  const ssize_t size = ::read(fd_.get(), arrived, sizeof arrived);
  if (size <= 0) return;
  for (const signalfd_siginfo& info : std::span(arrived, size / sizeof arrived[0])) {
    if (info.ssi_signo == SIGTSTP) {
      suspension_ = true;
    } else if (info.ssi_signo == SIGUSR2) {
      switch_ = true;
    } else if (info.ssi_signo != SIGCHLD) {
      end_signal_ = static_cast<int>(info.ssi_signo);
      from_terminal_ = info.ssi_code == SI_KERNEL;
    }
  }
}

}  // namespace bt::record
