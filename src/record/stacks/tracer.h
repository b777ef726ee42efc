#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <memory>

#include "record/lookahead/process_memory.h"
#include "record/stacks/cpu_sharing.h"
#include "record/stacks/interrupted_wait.h"
#include "record/stacks/resume_guarantee.h"
#include "record/stacks/sample_forecast.h"
#include "record/stacks/thread_timer.h"
#include "record/stacks/wake_signal.h"
#include "record/target/target.h"

namespace bt::record {

// A thread that its timer has stopped.
struct SampledThread {
  pid_t process;
  pid_t thread;
  const ThreadState& state;
  const RseqArea& rseq;
  ProcessMemory& memory;
  // Lets it run one instruction. After false, something else has happened: leave it alone.
  std::function<bool()> step;
};

// Follows the target's threads with ptrace, stops each periodically, and passes on everything else
// that happens to them. ptrace ties them to the thread that makes the tracer. They are let go when
// that thread exits, which unlike PTRACE_DETACH wakes none of them from a system call.
class Tracer {
 public:
  using OnSample = std::function<void(const SampledThread&)>;

  Tracer(Target& target, u64 period_ns, OnSample on_sample);
  // Ends the timers, and swallows their last signals.
  ~Tracer();

  // Waits until something happens to a thread or a signal handler runs, and deals with it. False
  // once the target has ended.
  bool serve();
  void set_sampling(bool on);

 private:
  struct Process {
    Process(pid_t process, pid_t thread) : id(process), memory(thread), resumption(process) {}
    pid_t id;
    ProcessMemory memory;
    ResumeGuarantee resumption;
  };
  struct Thread {
    std::shared_ptr<Process> process;  // null if the thread cannot be sampled
    ThreadTimer timer;
    InterruptedWait wait;
    bool is_stepping = false;
    bool in_group_stop = false;
  };
  struct Report {
    pid_t thread;
    int status;
  };

  void attach();
  bool seize(pid_t id);
  void prepare_sampling(pid_t id, Thread& thread);
  bool await_report();
  bool collect_report(int wait_flags);
  void handle_reports();
  void handle(const Report& report);
  void handle_exec(pid_t id);
  void handle_signal(pid_t id, Thread& thread, int signal);
  bool step(pid_t id, Thread& thread);

  Target& target_;
  u64 period_ns_;
  OnSample on_sample_;
  CpuSharing sharing_{std::chrono::nanoseconds(period_ns_)};
  SampleForecast forecast_{std::chrono::nanoseconds(period_ns_)};
  WakeAlarm alarm_;
  std::map<pid_t, Thread> threads_;
  std::map<pid_t, std::weak_ptr<Process>> processes_;
  std::deque<Report> reports_;
  bool sampling_ = true;
  bool closing_ = false;
  bool workload_ended_ = false;
  bool has_warned_ = false;
};

}  // namespace bt::record
