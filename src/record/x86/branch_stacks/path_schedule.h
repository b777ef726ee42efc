#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <random>

#include "base/file.h"
#include "base/types.h"

namespace bt::record {

// When threads are stopped for a path, and how long it is. Both are random, so that they cannot
// fall in step with the program. Paths come as often as a fixed share of each thread's time allows.
class PathSchedule {
 public:
  using Clock = std::chrono::steady_clock;

  // `sample_period` sets that share. `length` is the mean number of instructions.
  PathSchedule(std::chrono::nanoseconds sample_period, u64 length);

  // In nanoseconds of a thread's CPU time.
  u64 next_interval();
  // For a new thread, which is then as likely to be stopped at any moment as an old one.
  u64 first_interval();
  u64 next_length();
  // The recorder worked on a path for that long, for most of which its thread stood still.
  void note_stop(Clock::time_point start, Clock::time_point end);

 private:
  double random_between(double low, double high) {
    return std::uniform_real_distribution(low, high)(random_);
  }

  std::minstd_rand random_{std::random_device()()};
  u64 length_;
  // In nanoseconds. The means move slowly: were the next interval to follow from the last path,
  // code that is dear to run ahead would be seen too seldom.
  double shortest_interval_;
  double share_;
  double mean_stop_;
  double mean_gap_;  // between the stops of any threads
  double stops_in_mean_ = 3;
  double crowding_ = 1;
  Clock::time_point last_start_;
};

// Sends a thread SIGSTOP whenever it has run for a period and is in user code. No program can block
// or catch that signal, and as it arrives in user code, it interrupts no system call. The tracer
// swallows it. The clock stands while the thread is stopped, so the thread always gets on.
class ThreadTimer {
 public:
  ThreadTimer() = default;
  // Starts disabled. Invalid if the thread has gone; throws if the kernel refuses.
  ThreadTimer(pid_t thread, u64 period_ns);

  void set_running(bool running) const;
  // From now on.
  void set_interval(u64 period_ns) const;
  // Tells our SIGSTOP from anyone else's.
  static bool has_sent(const siginfo_t& info);

 private:
  FileDescriptor event_;
};

}  // namespace bt::record
