#pragma once

#include <sched.h>
#include <sys/types.h>

#include <chrono>
#include <optional>

#include "base/file.h"
#include "record/stacks/lone_thread.h"

namespace bt::record {

bool may_use_several_cpus(pid_t thread = 0);
// For the calling thread, and those that it starts.
bool set_own_policy(int policy);
// It takes CAP_SYS_NICE or enough RLIMIT_NICE.
bool can_return_from_idle();

// Keeps the tracing thread on the CPU of a lone busy thread. Otherwise each sample wakes two idle
// CPUs, which in a virtual machine can cost several times as much as all the rest.
//
// The scheduler resumes a thread on the tracer's CPU only if the thread may use no other, or the
// tracer has the policy SCHED_IDLE, as in a session of its own. Anywhere else, other work on that
// CPU would starve it. So there it takes that policy only while the samples come steadily, and only
// if it is allowed to change back. The program's threads are never touched.
class CpuSharing {
 public:
  using Clock = std::chrono::steady_clock;

  explicit CpuSharing(std::chrono::nanoseconds period);
  CpuSharing(const CpuSharing&) = delete;
  ~CpuSharing() { leave(); }

  // Whether the tracer may use several CPUs.
  bool has_choice() const { return has_choice_; }
  bool is_active() const { return cpu_.has_value(); }
  // Just before a sampled thread resumes. Its CPU is looked up unless the caller knows it.
  void note_sample(pid_t thread, std::optional<u32> cpu, Clock::time_point now = Clock::now());
  // Any other report. Threads elsewhere must not wait long for this CPU.
  void note_event(pid_t thread, bool has_ended);
  void leave();

 private:
  void follow(pid_t thread, std::optional<u32> cpu);
  std::optional<u32> cpu_of(pid_t thread);

  std::chrono::nanoseconds period_;
  cpu_set_t allowed_{};
  bool has_choice_;
  bool is_always_idle_;
  bool can_turn_idle_;
  bool has_turned_idle_ = false;
  LoneThread lone_;
  FileDescriptor stat_;  // of that thread
  Clock::time_point last_sample_;
  Clock::duration steadiness_{};  // grows with each sample that is on time, and shrinks by delays
  std::optional<u32> cpu_;
};

}  // namespace bt::record
