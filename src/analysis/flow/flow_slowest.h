#pragma once

#include "analysis/flow/flow.h"

namespace bt::analysis::flow {

// The costs of all calls of one function, and what the costliest did that the typical one did not.
// It takes two walks: one for the cost of each call, and one to look into the few that are chosen.
class SlowestCalls {
 public:
  enum class Measure : u8 { kInstructions, kSystemCalls };

  // Each is a value that some call had: the one at that rank, rounded up.
  struct Distribution {
    u64 median = 0;
    u64 percentile_99 = 0;
    u64 maximum = 0;
  };
  struct Tally {
    u64 calls = 0;
    Cost cost;
  };
  // All calls along one path, in a costly call and in the typical one.
  struct Path {
    Label label;
    size_t depth;  // from 0
    Tally here;
    Tally typical;
  };
  // What ran on a line itself; without a line, in a function.
  struct Spot {
    Line line;
    const std::string* function;
    Cost here;
    Cost typical;
  };
  struct Call {
    size_t thread = 0;
    u64 number = 0;  // from 1, among its thread's calls
    Label label;
    Cost cost;
    // Those that hold a notable part of what it costs more, callers before what they call.
    std::vector<Path> paths;
    std::vector<Spot> spots;  // costliest first
  };

  // The function is the options' `from`. Calls of it inside a call of it are part of that.
  SlowestCalls(trace::Trace& trace, const Options& options, size_t count, Measure measure,
               const profile::SampleFilter& threads, Diagnostics& diagnostics, Progress& progress);

  Measure measure() const { return measure_; }
  u64 amount(const Cost& cost) const {
    return measure_ == Measure::kInstructions ? cost.instructions : cost.in_kernel;
  }
  bool has_times() const { return has_times_; }
  u64 whole_calls() const { return whole_calls_; }
  // Their start or end is not in the trace, or they were put aside with their stack.
  u64 partial_calls() const { return partial_calls_; }
  const Distribution& instructions() const { return instructions_; }
  const Distribution& in_kernel() const { return in_kernel_; }
  std::span<const Thread> threads() const { return threads_; }
  // The median one.
  const Call& typical() const { return typical_; }
  std::span<const Call> costliest() const { return costliest_; }

 private:
  struct Inside;
  class Meter;

  void compare(const Inside& inside, const Inside& typical, Call& call) const;

  Places places_;
  Measure measure_;
  bool has_times_ = false;
  u64 whole_calls_ = 0;
  u64 partial_calls_ = 0;
  Distribution instructions_;
  Distribution in_kernel_;
  std::vector<Thread> threads_;
  Call typical_;
  std::vector<Call> costliest_;
};

}  // namespace bt::analysis::flow
