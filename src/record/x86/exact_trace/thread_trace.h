#pragma once

#include <deque>

#include "record/x86/exact_trace/follower.h"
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
class ThreadTrace final : public Follower {
 public:
  ThreadTrace(TraceFile& file, TaskId task, const TraceOptions& options);

  size_t add_many(const CodeCache& cache, const Log& log, size_t records, u64 code_time) override;
  void enter_function(u64 stack_pointer) override;
  void hold_from(std::optional<u64> branch) override { held_from_ = branch; }
  void resume(u64 address, u64 code_time) override;
  void enter_kernel(u64, const Step&) override;
  void interrupt(u64 address) override;
  void enter_handler(u64 interrupted, u64 stack_pointer, const stack_t& alternate) override;
  void inherit_stack(const Follower& creator) override {
    window_ = static_cast<const ThreadTrace&>(creator).window_;
  }
  void start_program() override { window_ = {}; }
  void finish() override;

 private:
  // Packets that start at a synchronization point.
  struct Piece {
    std::vector<u8> packets;
    u64 end;  // the thread's branches up to there
  };

  void follow(const Step& step, u64 stack_pointer) override;
  void keep(const Step& step) {
    if (hidden()) return;
    counts_.taken += is_taken_branch(step.kind);
    last_ ? keep_recent(step) : encoder_.add(step);
  }
  bool hidden() const { return only_inside_calls_ && !window_.open; }
  void keep_recent(const Step& step);
  void keep_timed(StepKind kind);
  void synchronize(u64 time) override;
  void take_piece(Bytes packets);

  TraceFile& file_;
  perfdata::AuxtraceSource stream_;
  PtEncoder encoder_;
  // --last keeps steps, and exactly so many branches. A timed call may have any number, so there
  // whole pieces are kept, which take a thirtieth of the memory. 0 for the way that is not taken.
  const u64 last_;
  const u64 last_in_pieces_;
  const bool only_inside_calls_;
  CallWindow window_;
  u64 steps_since_sync_ = 0;
  std::deque<Step> recent_;
  std::deque<Piece> pieces_;
  u64 dropped_in_pieces_ = 0;
  std::optional<u64> held_from_;
  u64 time_of_dropped_ = 0;  // the last one among the steps that --last has dropped
};

}  // namespace bt::record::exact_trace
