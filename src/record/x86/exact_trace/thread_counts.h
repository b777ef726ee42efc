#pragma once

#include "record/x86/exact_trace/call_paths.h"
#include "record/x86/exact_trace/follower.h"

namespace bt::record::exact_trace {

// Counts a thread's instructions by call path. When it leaves a program, each instruction of each
// path becomes one sample, whose period is its count.
//
// Large programs have millions of paths. Past a budget that follows their code, the lightest paths
// lose their inner calls: an instruction's own count stays exact, and so does the outer part.
class ThreadCounts final : public Follower {
 public:
  ThreadCounts(TraceFile& file, TaskId task) : file_(file), task_(task), start_time_(file.tick()) {}

  size_t add_many(const CodeCache& cache, const Log& log, size_t records, u64 code_time) override;
  void enter_handler(u64 interrupted, u64 stack_pointer, const stack_t&) override;
  void inherit_stack(const Follower& creator) override;
  void leave_program(const CodeCache& cache) override;

 private:
  // So many of a fragment's first instructions, on one path.
  struct Cell {
    u64 instructions : 8;
    u64 fragment : 24;
    u64 node : 32;
  };
  using Cells = absl::flat_hash_map<u64, u64>;
  // All the cells of one fragment on one path.
  struct Visit {
    u64 samples = 0;
    u64 instructions = 0;
  };
  using Visits = absl::flat_hash_map<u64, Visit>;

  void follow(const Step& step, u64 stack_pointer) override { count(step, step.to, stack_pointer); }
  void count(const Step& step, u64 to, u64 stack_pointer);
  static Visits visits_of(const Cells& cells, bool by_path);
  void shorten_light_paths();
  void write_samples(const CodeCache& cache);

  TraceFile& file_;
  TaskId task_;
  u64 start_time_;
  CallPaths paths_;
  Cells cells_;
};

}  // namespace bt::record::exact_trace
