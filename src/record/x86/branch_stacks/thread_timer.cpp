#include "record/x86/branch_stacks/thread_timer.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <cerrno>

#include "record/session/kernel/event_open.h"

namespace bt::record {

ThreadTimer::ThreadTimer(pid_t thread, u64 period_ns) {
  Event clock{"task-clock:u"};
  clock.attr.type = perfdata::EventType::kSoftware;
  clock.attr.config = PERF_COUNT_SW_TASK_CLOCK;
  clock.attr.sample_period = period_ns;
  set_flag(clock.attr, OpenFlag::kDisabled);
  set_flag(clock.attr, perfdata::AttrFlag::kExcludeKernel);
  set_flag(clock.attr, perfdata::AttrFlag::kExcludeHypervisor);
  event_ = open_event(clock.attr, thread, -1);
  const f_owner_ex owner{F_OWNER_TID, thread};
  const bool ready = event_ && fcntl(event_.get(), F_SETOWN_EX, &owner) == 0 &&
                     fcntl(event_.get(), F_SETSIG, SIGSTOP) == 0 &&
                     fcntl(event_.get(), F_SETFL, O_ASYNC) == 0;
  if (!ready && errno != ESRCH) explain_refusal(clock, thread, errno);
  if (!ready) event_ = FileDescriptor();
}

void ThreadTimer::set_running(bool running) const {
  if (event_) ioctl(event_.get(), running ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void ThreadTimer::set_interval(u64 period_ns) const {
  if (event_) ioctl(event_.get(), PERF_EVENT_IOC_PERIOD, &period_ns);
}

bool ThreadTimer::has_sent(const siginfo_t& info) {
  return info.si_signo == SIGSTOP && info.si_code == POLL_IN;
}

}  // namespace bt::record
