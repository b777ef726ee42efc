#include "record/stacks/wake_signal.h"

#include <unistd.h>

namespace bt::record {

WakeAlarm::WakeAlarm() {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kWakeSignal;
  event._sigev_un._tid = gettid();  // sigevent(3) calls it sigev_notify_thread_id; glibc does not
  exists_ = timer_create(CLOCK_MONOTONIC, &event, &timer_) == 0;
}

WakeAlarm::~WakeAlarm() {
  if (exists_) timer_delete(timer_);
}

void WakeAlarm::ring_in(std::chrono::nanoseconds delay) const {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(delay);
  const itimerspec once{.it_value = {seconds.count(), (delay - seconds).count()}};
  if (exists_) timer_settime(timer_, 0, &once, nullptr);
}

}  // namespace bt::record
