#pragma once

#include <functional>

#include "base/error.h"
#include "base/fast_memory.h"
#include "base/progress.h"
#include "formats/perfdata/cpu_time.h"
#include "formats/perfdata/omissions.h"
#include "formats/perfdata/sample.h"
#include "formats/perfdata/throttling.h"
#include "formats/perfdata/time_order.h"
#include "formats/perfdata/time_span.h"
#include "formats/perfdata/two_runs.h"
#include "replay/process/machine.h"
#include "replay/stream/call_stack_stitcher.h"
#include "replay/stream/time_view.h"
#include "replay/trace/itrace.h"

namespace bt::trace {
class Trace;
struct Slice;
class Slicer;
}  // namespace bt::trace

namespace bt::stream {

// What a command wants of a recording that holds a trace.
struct TraceChoice {
  enum class View : u8 {
    kNone,
    kList,          // a sample for each branch
    kInstructions,  // how often each ran
    kBranches,      // how often each was taken
    kHistories,     // branch stacks
    kPath,          // the trace itself, through Recording::read_trace
  };

  View view = View::kInstructions;
  std::optional<trace::Itrace> itrace;  // as the user gave it
};

class DeferredChains;
class TraceSamples;

// A record, with its thread as it was at that moment.
struct Item {
  perfdata::Record record;
  process::ThreadView thread;
  // A sample of a group that is read as one stands for a sample of each member.
  const perfdata::Event* event = nullptr;
  u64 counted = 0;  // replaces the period, unless it is 0
  // Calls that had dropped out of the hardware's call stack, innermost first.
  std::shared_ptr<const StitchedCall> stitched;
  const trace::Branch* branch = nullptr;              // of a trace, if the sample stands for one
  const std::vector<u64>* deferred_frames = nullptr;  // that its chain's cookie stands for
  bool has_ids_reversed = false;  // its record has the thread before the process

  bool is_sample() const { return record.type() == perfdata::RecordType::kSample; }
};

struct Batch {
  std::vector<Item> items;
  perfdata::RecordBatch records;
  std::vector<u64> made_records;  // from a trace
  // In place of items, if `whole_slices` was asked for and the trace's events allow it.
  const std::vector<trace::Slice>* slices = nullptr;

  // For a loop that has come to `index`: starts fetching a later record into the processor's cache,
  // and gives the address of a sample that is soon to come, or 0. It is good only as a hint.
  u64 look_ahead(size_t index) const {
    constexpr size_t kDistance = 8;
    if (index + 2 * kDistance < items.size()) prefetch(items[index + 2 * kDistance].record.data);
    if (index + kDistance >= items.size() || !items[index + kDistance].is_sample()) return 0;
    const perfdata::Record& record = items[index + kDistance].record;
    const size_t offset = record.event->ip_offset;
    return offset + 8 <= record.size ? bt::load<u64>(record.data + offset, record.swapped) : 0;
  }
};

struct StreamOptions {
  bool side_band = false;  // also deliver the records that are not samples
  bool stitch_call_stacks = false;
  bool whole_slices = false;
  bool keeps_order = true;  // or else whole slices may have repeats
  bool predicts = false;    // a trace's branches go through the model
  // Is asked once all records around a trace are read. True ends the stream there.
  std::function<bool()> knows_trace;
};

struct RecordingTotals {
  u64 lost_samples = 0;
  u64 damaged_records = 0;
  u64 late_records = 0;
  u64 traced_branches = 0;
  std::vector<std::pair<trace::Gap::Code, u64>> gaps;  // in the trace
  std::optional<perfdata::CpuTime> cpu_time;
  std::optional<perfdata::TwoRuns> two_runs;
  perfdata::TimeSpan span;
};

// A recording being read: the source of every command. It is read once.
class Recording {
 public:
  Recording(const std::string& path, symbols::Search search, const TraceChoice& choice,
            Diagnostics& diagnostics);
  ~Recording();

  // Before stream(). Throws Error if the recording lacks what that takes.
  void choose_time(TimeView view);

  const perfdata::Reader& reader() const { return reader_; }
  // The file's, with the events whose samples are made from its trace.
  const perfdata::Header& header() const { return header_ ? *header_ : reader_.header(); }
  // Equal for two readings of one file that make the same samples of it, given the same view of its
  // trace. Empty if that cannot be told.
  std::string stamp() const;
  TraceChoice::View trace_view() const { return trace_choice_.view; }
  // Null if it has none.
  trace::Trace* trace() const { return trace_.get(); }
  // Null unless stream() reads a trace.
  const TraceSamples* trace_samples() const { return trace_samples_.get(); }
  // What the figures from a trace mean, or nothing.
  std::string_view explain_trace() const;
  // Its search and its objects' contents may be used at any time; the rest only after stream().
  const process::Machine& machine() const { return machine_; }

  // Reads to the end. `transform` gets several batches at once, on any thread. `consume` then
  // gets their slots one by one, in time order. Slots are below pipeline_slots().
  void stream(const StreamOptions& options, Progress& progress,
              const std::function<void(const Batch&, size_t slot)>& transform,
              const std::function<void(size_t slot)>& consume);

  // The trace of a recording made with --twice, whose first run is all that stream() gives; or
  // null.
  trace::Trace* second_run() const { return has_second_run_ ? trace_.get() : nullptr; }
  // After stream(). `transform` gets several batches at once, on any thread.
  void stream_second_run(size_t history, bool predicts, Progress& progress,
                         const std::function<void(const trace::Slice&)>& transform);

  // In place of stream(), for the view kPath. Throws Error if there is no trace.
  trace::Trace& read_trace(Progress& progress);

  // For `transform`. False, and counted, if the sample is damaged.
  bool parse(const Item& item, perfdata::Sample& sample) const;

  void count_damaged_record() const { ++damaged_records_; }
  RecordingTotals totals() const;
  const perfdata::Throttling& throttling() const { return throttling_; }
  const perfdata::Omissions& omissions() const { return omissions_; }

 private:
  void find_trace(const TraceChoice& choice, Diagnostics& diagnostics);
  bool next_records(perfdata::RecordBatch& records);
  void read_around_trace(const StreamOptions& options, Progress& progress, Batch& others);
  void stream_with_trace(const StreamOptions& options, Progress& progress,
                         const std::function<void(const Batch&, size_t slot)>& transform,
                         const std::function<void(size_t slot)>& consume);
  void stream_slices(trace::Slicer& slicer, size_t branches_per_batch, std::span<const Item> others,
                     bool whole, Progress& progress,
                     const std::function<void(const Batch&, size_t slot)>& transform,
                     const std::function<void(size_t slot)>& consume);
  void add_items(const perfdata::Record& record, const StreamOptions& options, Batch& batch);
  void add_sample(const perfdata::Record& record, const StreamOptions& options, Batch& batch);
  void add_wait(const perfdata::Record& record, Batch& batch);
  void add_group_members(const Item& leader, Batch& batch);
  void apply_time_choice(Batch& batch, size_t first) const;
  void count_losses(const perfdata::Record& record);

  std::string stamp_at_opening_;
  TraceChoice trace_choice_;
  perfdata::Reader reader_;
  perfdata::TimeOrder order_;
  process::Machine machine_;
  CallStackStitcher stitcher_;
  std::unique_ptr<DeferredChains> deferred_;
  std::deque<perfdata::RecordBatch> read_ahead_;
  std::unique_ptr<trace::Trace> trace_;
  std::unique_ptr<perfdata::Header> header_;
  std::unique_ptr<TraceSamples> trace_samples_;
  std::optional<TimeChoice> time_choice_;
  std::map<std::pair<u64, i32>, u64> counter_values_;  // the last one, by id and thread
  perfdata::Throttling throttling_;
  perfdata::Omissions omissions_;
  perfdata::SpanFinder span_;
  std::optional<perfdata::CpuTime> cpu_time_;
  std::optional<perfdata::TwoRuns> two_runs_;
  bool has_second_run_ = false;
  u64 lost_in_buffers_ = 0;
  u64 lost_by_final_count_ = 0;
  u64 lost_in_hardware_ = 0;
  mutable std::atomic<u64> damaged_records_ = 0;
};

}  // namespace bt::stream
