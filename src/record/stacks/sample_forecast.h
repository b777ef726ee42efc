#pragma once

#include <chrono>
#include <optional>

namespace bt::record {

// Tells when the next sample is due, for as long as one thread is busy alone and that is known.
class SampleForecast {
 public:
  using Clock = std::chrono::steady_clock;
  struct Window {
    Clock::time_point start;
    Clock::time_point end;
  };

  explicit SampleForecast(std::chrono::nanoseconds period) : period_(period) {}

  // A sampled thread has been let go.
  void note_resumption(Clock::time_point now);
  // Any thread has stopped or ended.
  void note_report(Clock::time_point now);
  // Empty unless most of the latest forecasts came true.
  std::optional<Window> window() const { return credit_ > 0 ? expected_ : std::nullopt; }

 private:
  std::chrono::nanoseconds period_;
  std::optional<Window> expected_;
  int credit_ = 0;
};

}  // namespace bt::record
