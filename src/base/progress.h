#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace bt {

// A status line on standard error, if that is a terminal and the work takes over a second.
class Progress {
 public:
  explicit Progress(bool wanted = true);
  ~Progress() { finish(); }

  void begin(std::string activity);
  // From 0 to 1. Any thread may call it.
  void set(double fraction) { fraction_.store(fraction, std::memory_order_relaxed); }
  // Shown after the activity by whichever line is drawn: a wait deep inside it. Empty ends it.
  static void set_aside(std::string text);
  // Erases the line for good.
  void finish();
  // Such as "Reading perf.data: 40%".
  std::string describe() const;

 private:
  void draw_until_finished();

  mutable std::mutex mutex_;
  std::condition_variable finishing_;
  bool finished_ = false;
  std::string activity_;
  std::atomic<double> fraction_ = 0;
  std::thread painter_;
};

}  // namespace bt
