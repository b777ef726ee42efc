#pragma once

#include <chrono>
#include <csignal>
#include <ctime>
#include <optional>

namespace bt::record {

// It only ends the tracing thread's wait. By default it is ignored, so catching it changes nothing
// else.
inline constexpr int kWakeSignal = SIGURG;

// Sends that signal to the thread that made the alarm. One that comes just before the wait does not
// end it, so the alarm goes on ringing until it is set again.
class WakeAlarm {
 public:
  using Clock = std::chrono::steady_clock;

  WakeAlarm();
  WakeAlarm(const WakeAlarm&) = delete;
  ~WakeAlarm();

  void set(std::optional<Clock::time_point> time);

 private:
  timer_t timer_{};
  std::optional<Clock::time_point> time_;
};

}  // namespace bt::record
