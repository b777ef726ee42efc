// The parts of Recording that read a trace. Its packets may come long after the moments that they
// tell of, so all records are read first, and then merged in time with what is decoded.
#include <algorithm>

#include "base/error.h"
#include "base/parallel.h"
#include "replay/stream/deferred_chains.h"
#include "replay/stream/trace_samples.h"

namespace bt::stream {
namespace {

using perfdata::Record;
using perfdata::RecordType;
using View = TraceChoice::View;

constexpr size_t kMostItemsPerBatch = 1024;
constexpr size_t kMostSlicesPerBatch = 1024;
constexpr size_t kMostBatchesAhead = 64;

// Hardware for tracing is a PMU with a number of its own.
bool may_have_trace(const perfdata::Header& header) {
  return std::ranges::any_of(header.events, [](const perfdata::Event& event) {
    return event.attr.type > perfdata::EventType::kBreakpoint;
  });
}

// The recorder describes a trace before it passes on anything from the kernel.
bool ends_search(const Record& record) {
  return record.type() == RecordType::kAuxtraceInfo || record.type() == RecordType::kAuxtrace ||
         record.type() == RecordType::kFinishedInit || record.time != 0;
}

}  // namespace

void Recording::find_trace(const TraceChoice& choice, Diagnostics& diagnostics) {
  const perfdata::Header& header = reader_.header();
  while (may_have_trace(header) && read_ahead_.size() < kMostBatchesAhead &&
         order_.next(read_ahead_.emplace_back())) {
    const std::vector<Record>& records = read_ahead_.back().records;
    const auto found = std::ranges::find_if(records, ends_search);
    if (found == records.end()) continue;
    if (found->type() != RecordType::kAuxtraceInfo) break;
    trace_ = trace::Trace::of_buffers(reader_, *found, machine_);
    if (!trace_)
      diagnostics.warn("{}: its trace is left out, as only Intel PT and BTS are decoded",
                       reader_.name());
    break;
  }
  // Samples that are branches already need no decoding to be listed or counted.
  const bool samples_suffice =
      !choice.itrace && (choice.view == View::kList || choice.view == View::kInstructions);
  if (!trace_ && !samples_suffice) trace_ = trace::Trace::of_branch_samples(reader_, machine_);
  if (!trace_ && choice.itrace)
    diagnostics.warn("{} has no trace for --itrace to decode", reader_.name());
  if (!trace_ || choice.view == View::kPath) return;
  const bool has_two_runs = !choice.itrace && perfdata::has_two_runs(header);
  if (has_two_runs && choice.view == View::kList) return;
  header_ = std::make_unique<perfdata::Header>(header);
  if (has_two_runs) {
    has_second_run_ = true;
    perfdata::Attr& sampled = header_->events[0].attr;
    sampled.is_from_trace = true;
    sampled.sample_type |= perfdata::field::kBranchStack;
    sampled.branch_sample_type = perfdata::branch_filter::kAny;
    return;
  }
  trace_samples_ = std::make_unique<TraceSamples>(*trace_, choice, *header_, diagnostics);
}

std::string_view Recording::explain_trace() const {
  return trace_samples_ ? trace_samples_->explanation() : "";
}

void Recording::read_around_trace(const StreamOptions& options, Progress& progress, Batch& others) {
  for (perfdata::RecordBatch batch; next_records(batch);) {
    const size_t items = others.items.size();
    for (const Record& record : batch.records) {
      try {
        const bool is_branch =
            record.type() == RecordType::kSample && trace_->is_made_of(*record.event);
        is_branch ? span_.note(record) : add_items(record, options, others);
        trace_->note(record, batch.chunks);
      } catch (const Error&) {
        ++damaged_records_;
      }
    }
    auto& chunks = others.records.chunks;
    if (others.items.size() > items)
      chunks.insert(chunks.end(), batch.chunks.begin(), batch.chunks.end());
    progress.set(reader_.progress());
  }
  deferred_->give_up(others);
  machine_.advance_to(UINT64_MAX);
}

trace::Trace& Recording::read_trace(Progress& progress) {
  if (!trace_)
    fail("{} has no trace; record one with `backtrail record -e branches:u -c 1 -d`",
         reader_.name());
  progress.begin("Reading " + reader_.name());
  Batch unused;
  read_around_trace({}, progress, unused);
  return *trace_;
}

void Recording::stream_with_trace(const StreamOptions& options, Progress& progress,
                                  const std::function<void(const Batch&, size_t)>& transform,
                                  const std::function<void(size_t)>& consume) {
  Batch others;
  read_around_trace(options, progress, others);
  if (options.knows_trace && options.knows_trace()) return;
  const bool whole =
      options.whole_slices && trace_samples_->exact() != TraceSamples::Exact::kNothing;
  if (whole && !options.keeps_order) trace_->fold();
  trace::Slicer slicer = trace_samples_->make_slicer(whole, options.predicts);
  stream_slices(slicer, trace_samples_->branches_per_batch(), others.items, whole, progress,
                transform, consume);
}

void Recording::stream_second_run(size_t history, bool predicts, Progress& progress,
                                  const std::function<void(const trace::Slice&)>& transform) {
  machine_.advance_to(UINT64_MAX);
  trace::Slicer slicer(*trace_, {}, history, kMostBranchesPerBatch, predicts);
  const auto transform_each = [&](const Batch& batch, size_t) {
    for (const trace::Slice& slice : *batch.slices) transform(slice);
  };
  stream_slices(slicer, kMostBranchesPerBatch, {}, true, progress, transform_each, [](size_t) {});
}

void Recording::stream_slices(trace::Slicer& slicer, size_t branches_per_batch,
                              std::span<const Item> others, bool whole, Progress& progress,
                              const std::function<void(const Batch&, size_t)>& transform,
                              const std::function<void(size_t)>& consume) {
  progress.begin("Decoding " + reader_.name());
  std::span<const Item> waiting = others;
  trace::Slice slice;
  bool has_slice = slicer.next(slice);
  // A trace without times comes after all else.
  const auto item_is_next = [&] {
    return !waiting.empty() &&
           (!has_slice || !slice.context.time || waiting[0].record.time <= slice.context.time);
  };

  std::vector<Batch> batches(pipeline_slots());
  std::vector<std::vector<trace::Slice>> slices(batches.size());
  const auto produce = [&](size_t slot) {
    std::vector<Item>& items = batches[slot].items;
    items.clear();
    slices[slot].clear();
    for (; item_is_next() && items.size() < kMostItemsPerBatch; waiting = waiting.subspan(1))
      items.push_back(waiting[0]);
    if (!items.empty()) return true;
    for (size_t branches = 0; has_slice && !item_is_next() && branches < branches_per_batch &&
                              slices[slot].size() < kMostSlicesPerBatch;) {
      branches += slice.branches.size() + slice.repeats.size();
      slices[slot].push_back(std::move(slice));
      has_slice = slicer.next(slice = {});
    }
    progress.set(trace_->progress());
    return !slices[slot].empty();
  };
  const auto work = [&](size_t slot) {
    Batch& batch = batches[slot];
    batch.slices = whole ? &slices[slot] : nullptr;
    if (!whole && !slices[slot].empty()) trace_samples_->expand(slices[slot], batch);
    transform(batch, slot);
    slices[slot].clear();
  };
  run_pipeline(produce, work, consume);
}

}  // namespace bt::stream
