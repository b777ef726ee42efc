#pragma once

#include <sched.h>
#include <sys/types.h>

#include <chrono>
#include <optional>

#include "base/file.h"

namespace bt::record {

// Keeps the tracing thread on the CPU of a lone busy thread. Otherwise each sample wakes two idle
// CPUs, which in a virtual machine costs as much as all the rest.
//
// The scheduler resumes a thread on the tracer's CPU only if the tracer has the policy SCHED_IDLE.
// Any other work on that CPU would starve it, so it takes that policy only while the samples come
// steadily, and only if it is allowed to change back. The program's threads are never touched.
class CpuSharing {
 public:
  using Clock = std::chrono::steady_clock;

  explicit CpuSharing(std::chrono::nanoseconds period);
  CpuSharing(const CpuSharing&) = delete;
  ~CpuSharing() { leave(); }

  bool is_possible() const { return is_possible_; }
  bool is_active() const { return cpu_.has_value(); }
  // Just before a sampled thread resumes.
  void follow(pid_t thread, Clock::time_point now = Clock::now());
  // On any other report: threads elsewhere must not wait for this CPU.
  void leave();

 private:
  void join(int cpu);
  std::optional<int> cpu_of_thread();

  std::chrono::nanoseconds period_;
  cpu_set_t allowed_{};
  bool is_possible_;
  pid_t thread_ = 0;
  FileDescriptor stat_;  // of that thread
  Clock::time_point last_sample_;
  Clock::duration credit_{};  // grows with each sample that is on time, and shrinks by delays
  std::optional<int> cpu_;
};

}  // namespace bt::record
