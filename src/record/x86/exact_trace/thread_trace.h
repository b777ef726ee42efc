#pragma once

#include <deque>

#include "record/x86/exact_trace/code_cache.h"
#include "record/x86/exact_trace/pt_encoder.h"
#include "record/x86/exact_trace/trace_file.h"

namespace bt::record::exact_trace {

// The call of the --from function that a thread is in.
struct CallWindow {
  bool open = false;
  u64 entry_stack_pointer = 0;  // it ends when the stack pointer rises above this
  u64 signal_stack_start = 0;   // except onto this stack
  u64 signal_stack_size = 0;
};

// The trace of one thread: its steps, cut down by --from and --last, on their way to the file.
class ThreadTrace {
 public:
  // `last` is 0 to keep everything.
  ThreadTrace(TraceFile& file, TaskId task, u64 last, bool only_inside_calls);

  // Whether the thread is in user mode, as far as the trace has got.
  bool running() const { return running_; }
  // Where it is, after the last step.
  u64 position() const { return position_; }
  u64 branches() const { return branches_; }
  CallWindow& window() { return window_; }

  // A branch or a fall-through.
  void add(const Step& step) {
    position_ = step.to;
    ++steps_since_sync_;
    keep(step);
  }
  // Takes some of the first records at once, if it can, and returns their number. `code_time` is
  // that of the newest code.
  size_t add_many(const CodeCache& cache, const Log& log, size_t records, u64 code_time);
  // Under --from.
  void add_indirect(Step step, u64 stack_pointer);
  void enter_function(u64 stack_pointer);
  // The next step runs code that the recording holds from `code_time` on.
  void need_code(u64 code_time) {
    if (code_time > time_) [[unlikely]]
      synchronize(code_time);
  }

  // The thread is about to run at `address`, and all code that it can reach is recorded.
  void resume(u64 address, u64 code_time);
  void enter_kernel(u64 address);
  void interrupt(u64 address);
  void finish();

 private:
  void keep(const Step& step) {
    if (hidden()) return;
    branches_ += is_taken_branch(step.kind);
    last_ ? keep_recent(step) : encoder_.add(step);
  }
  bool hidden() const { return only_inside_calls_ && !window_.open; }
  void keep_recent(const Step& step);
  void keep_timed(StepKind kind);
  void synchronize(u64 time);
  void stop(StepKind kind, u64 address);

  TraceFile& file_;
  perfdata::AuxtraceSource stream_;
  PtEncoder encoder_;
  const u64 last_;
  const bool only_inside_calls_;
  CallWindow window_;
  bool running_ = false;
  u64 position_ = 0;
  u64 time_ = 0;
  u64 steps_since_sync_ = 0;
  u64 branches_ = 0;
  std::deque<Step> recent_;
  u64 time_of_dropped_ = 0;  // the last one among the steps that --last has dropped
};

}  // namespace bt::record::exact_trace
