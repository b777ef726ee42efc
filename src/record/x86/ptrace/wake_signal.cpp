#include "record/x86/ptrace/wake_signal.h"

#include <unistd.h>

#include <utility>

#include "base/error.h"

#ifndef sigev_notify_thread_id  // sigevent(3) names it, but glibc does so only since 2.41
#define sigev_notify_thread_id _sigev_un._tid
#endif

namespace bt::record {

WakeAlarm::WakeAlarm() {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kWakeSignal;
  event.sigev_notify_thread_id = gettid();
  if (timer_create(CLOCK_MONOTONIC, &event, &timer_) != 0) fail_errno("timer_create");
}

WakeAlarm::~WakeAlarm() { timer_delete(timer_); }

void WakeAlarm::set(std::optional<Clock::time_point> time) {
  constexpr timespec kRepetition{0, 1'000'000};
  if (std::exchange(time_, time) == time) return;
  const std::chrono::nanoseconds start = time.value_or(Clock::time_point()).time_since_epoch();
  const auto seconds = std::chrono::floor<std::chrono::seconds>(start);
  const itimerspec setting{kRepetition, {seconds.count(), (start - seconds).count()}};
  timer_settime(timer_, TIMER_ABSTIME, &setting, nullptr);
}

}  // namespace bt::record
