#pragma once

#include "record/x86/branch_stacks/call_watch.h"
#include "record/x86/branch_stacks/known_path.h"
#include "record/x86/branch_stacks/path_schedule.h"
#include "record/x86/branch_stacks/ptrace_users.h"
#include "record/x86/branch_stacks/resume_guarantee.h"
#include "record/x86/branch_stacks/stopped_thread.h"
#include "record/x86/ptrace/supervisor.h"

namespace bt::record {

struct PathStatistics {
  std::map<Ending, u64> endings;
  u64 confirmed = 0;
  u64 refuted = 0;
};

struct PathSettings {
  std::chrono::nanoseconds sample_period;
  clockid_t clock;  // of the samples
  size_t history_depth;
  bool check = false;
  // A number that changes whenever a traced process maps code. Empty if some could go unheard.
  std::function<u64()> mapping_activity;
  std::function<void(KnownPath)> deliver;
};

// Stops each of the target's threads now and then, and finds the path that it is about to take.
class PathTracer final : public Supervisor {
 public:
  PathTracer(Target& target, const PathSettings& settings, PathStatistics& statistics);
  // Swallows the timers' last signals, if the recording has not been finished.
  ~PathTracer() override;

  void set_suspended(bool suspended) override;

 private:
  struct Process {
    Process(pid_t process, pid_t thread) : id(process), memory(thread), resumption(process) {}
    pid_t id;
    ProcessMemory memory;
    ResumeGuarantee resumption;
  };
  struct Followed {
    std::shared_ptr<Process> process;  // null if the thread can have no paths
    ThreadTimer timer;
    CallWatch::Credit credit;
  };

  void on_start(Thread& thread, const Thread* creator) override;
  void on_exec(Thread& thread, pid_t former_id) override;
  void on_call_entry(Thread& thread, const Registers& registers) override;
  void on_call_exit(Thread& thread, const Registers& registers) override;
  void on_signal(Thread& thread, const siginfo_t& signal) override;
  void on_pause(Thread& thread) override;
  void on_end(pid_t thread, bool) override { followed_.erase(thread); }
  void on_process_end(pid_t process, int wait_status) override;
  void on_finish() override;
  bool can_leave() override;
  bool is_own(const siginfo_t& signal) const override { return ThreadTimer::has_sent(signal); }

  void follow(Thread& thread);
  void find_path(Thread& thread, const Followed& followed);
  bool confirm(Thread& thread, const Followed& followed, const Path& path);
  void update_code_version(ProcessMemory& memory);

  const PathSettings& settings_;
  PathStatistics& statistics_;
  PathSchedule schedule_;
  CallWatch watch_;
  PtraceUsers ptrace_users_{target().diagnostics()};
  LookAhead look_ahead_;
  MemoryCopy memory_;
  std::map<pid_t, Followed> followed_;
  std::map<pid_t, std::weak_ptr<Process>> processes_;
  u64 last_activity_ = 0;
  PathSchedule::Clock::time_point last_change_;
  u64 newest_code_version_ = 0;
  u64 oldest_valid_code_version_ = 1;
  bool is_suspended_ = false;
  bool has_warned_ = false;
};

}  // namespace bt::record
