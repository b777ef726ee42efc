#pragma once

#include "replay/stream/recording.h"
#include "replay/trace/slicer.h"

namespace bt::stream {

inline constexpr size_t kMostBranchesPerBatch = 1 << 16;

// Decides which events a trace stands for, and makes their samples as a file would hold them.
class TraceSamples {
 public:
  // What a consumer can count in whole slices, in place of getting samples.
  enum class Exact : u8 { kNothing, kInstructions, kBranches };

  // Adds the events to `header`.
  TraceSamples(trace::Trace& trace, const TraceChoice& choice, perfdata::Header& header,
               Diagnostics& diagnostics);

  trace::Trace& trace() const { return trace_; }
  const trace::Itrace& itrace() const { return itrace_; }
  Exact exact() const { return exact_; }
  const perfdata::Event& counted_event() const { return *stack_event_; }
  // Says what the figures mean; empty if the user chose the samples.
  std::string_view explanation() const;

  // Once the trace has all its records.
  trace::Slicer make_slicer(bool counts_whole_slices, bool predicts);
  size_t branches_per_batch() const { return branches_per_batch_; }
  // Replaces the batch's items. Any thread may call it.
  void expand(std::span<const trace::Slice> slices, Batch& batch) const;

 private:
  class Expansion;

  void choose(const TraceChoice& choice);
  void replace_period_of_time(Diagnostics& diagnostics);
  const perfdata::Event* add_event(u64 config, u64 period, bool with_stack,
                                   perfdata::Header& header) const;

  trace::Trace& trace_;
  trace::Itrace itrace_;
  Exact exact_ = Exact::kNothing;
  bool adapts_period_ = false;  // to the length of the trace
  u64 history_period_ = 0;      // one in so many branches ends a history; 0 for none
  size_t branches_per_batch_ = 0;
  const perfdata::Event* branch_event_ = nullptr;
  const perfdata::Event* stack_event_ = nullptr;  // of instructions or of histories
};

}  // namespace bt::stream
