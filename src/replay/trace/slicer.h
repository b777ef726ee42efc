#pragma once

#include "formats/perfdata/sample.h"
#include "replay/trace/itrace.h"
#include "replay/trace/predictions.h"
#include "replay/trace/trace.h"

namespace bt::trace {

struct Edge {
  u64 from = 0;
  u64 to = 0;
  perfdata::BranchFlags flags;  // the model's, if any
  u8 length = 0;
  isa::Transfer transfer = isa::Transfer::kNone;
};

// A number that looks random, for choosing among branches without keeping step with a loop.
inline u64 scramble(u64 number) {
  number = (number ^ number >> 31) * 0x9e3779b97f4a7c15;
  number = (number ^ number >> 29) * 0xbf58476d1ce4e5b9;
  return number ^ number >> 32;
}

// Whether branch hardware that records only what is traced would list it.
inline bool is_edge(const Branch& branch) { return branch.from && branch.to; }

// A part of a stretch, with all that is needed to make its samples without the parts before it.
struct Slice : ThreadStretch {
  std::vector<Edge> before;   // the thread's last branches, oldest first; they lead to `start`
  u64 branch_number = 0;      // of its first, in the whole trace
  u64 instructions_owed = 0;  // that the thread has run since its last instruction sample
  bool clock_ticked = false;  // a period of time has ended, so its first instruction is a sample
  Predictions predictions;    // empty unless asked for

  // `branch` is one of its own.
  Edge edge_of(const Branch& branch) const {
    Edge edge{branch.from, branch.to, {}, branch.length, branch.transfer};
    if (predictions.verdicts.empty()) return edge;
    const Verdict verdict = predictions.verdicts[&branch - branches.data()];
    edge.flags =
        perfdata::BranchFlags::of_prediction(verdict.missed, branch.passed, verdict.passed_missed);
    return edge;
  }
  u64 instructions() const;
  u64 edges() const;
};

// Cuts a trace into slices.
class Slicer {
 public:
  // A slice knows `history` earlier branches.
  Slicer(Trace& trace, const Itrace& itrace, size_t history, size_t most_branches, bool predicts)
      : trace_(trace), itrace_(itrace), history_(history), most_branches_(most_branches) {
    if (predicts) predictors_.emplace();
  }

  bool next(Slice& slice);

 private:
  struct Past {
    std::vector<Edge> edges;
    u64 resumes_at = 0;
  };
  struct Thread {
    Past past;
    std::vector<Past> interrupted;  // by the signal handlers that are running
    u64 instructions_owed = 0;
    u64 period = 0;
  };

  static void resume(Thread& thread, u64 address);
  void remember(Thread& thread, const Slice& slice) const;
  void count_instructions(Thread& thread, Slice& slice) const;

  Trace& trace_;
  Itrace itrace_;
  size_t history_;
  size_t most_branches_;
  std::optional<Predictors> predictors_;
  ThreadStretch rest_;
  u64 branches_ = 0;
  absl::flat_hash_map<i32, Thread> threads_;
};

}  // namespace bt::trace
