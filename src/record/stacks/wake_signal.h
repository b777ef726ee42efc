#pragma once

#include <chrono>
#include <csignal>
#include <ctime>

namespace bt::record {

// It only ends the tracing thread's wait. By default it is ignored, so catching it changes nothing
// else.
inline constexpr int kWakeSignal = SIGURG;

// Sends that signal to the thread that made the alarm. If the kernel has no timer left, it is mute.
class WakeAlarm {
 public:
  WakeAlarm();
  WakeAlarm(const WakeAlarm&) = delete;
  ~WakeAlarm();

  void ring_in(std::chrono::nanoseconds delay) const;
  void cancel() const { ring_in({}); }

 private:
  timer_t timer_{};
  bool exists_;
};

}  // namespace bt::record
