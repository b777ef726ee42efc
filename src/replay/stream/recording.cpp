#include "replay/stream/recording.h"

#include "base/cache_folder.h"
#include "base/parallel.h"
#include "replay/stream/deferred_chains.h"
#include "replay/stream/trace_samples.h"

namespace bt::stream {

using perfdata::Record;
using perfdata::RecordType;
using perfdata::Sample;

constexpr size_t kFetchAhead = 16;  // records

Recording::Recording(const std::string& path, symbols::Search search, const TraceChoice& choice,
                     Diagnostics& diagnostics)
    : stamp_at_opening_(stamp_of_file(path)),
      trace_choice_(choice),
      reader_(path),
      order_(reader_),
      machine_(reader_.header(), std::move(search)),
      stitcher_(reader_.header()),
      deferred_(std::make_unique<DeferredChains>()) {
  if (choice.view != TraceChoice::View::kNone) find_trace(choice, diagnostics);
}

Recording::~Recording() = default;

std::string Recording::stamp() const {
  const bool is_one_file = reader_.files().size() == 1 && open_regular_file(reader_.name());
  return is_one_file && !trace_choice_.itrace && !time_choice_ &&
                 stamp_of_file(reader_.name()) == stamp_at_opening_
             ? stamp_at_opening_
             : "";
}

void Recording::choose_time(TimeView view) {
  if (view == TimeView::kAsRecorded) return;
  if (!header_) header_ = std::make_unique<perfdata::Header>(reader_.header());
  time_choice_.emplace(view, *header_, reader_.name());
}

void Recording::apply_time_choice(Batch& batch, size_t first) const {
  const std::ranges::subrange added(batch.items.begin() + first, batch.items.end());
  for (Item& item : added) {
    if (const u64 period = time_choice_->period_for(*item.event)) item.counted = period;
    item.event = time_choice_->event_for(*item.event);
  }
  batch.items.erase(std::ranges::remove(added, nullptr, &Item::event).begin(), batch.items.end());
}

bool Recording::next_records(perfdata::RecordBatch& records) {
  if (read_ahead_.empty()) return order_.next(records);
  records = std::move(read_ahead_.front());
  read_ahead_.pop_front();
  return true;
}

void Recording::stream(const StreamOptions& options, Progress& progress,
                       const std::function<void(const Batch&, size_t)>& transform,
                       const std::function<void(size_t)>& consume) {
  progress.begin("Reading " + reader_.name());
  if (trace_samples_) return stream_with_trace(options, progress, transform, consume);
  std::vector<Batch> batches(pipeline_slots());
  // Whether a pipe's build id is in time must not depend on how far the other threads have got. So
  // the pipeline runs dry before it.
  bool has_delivered = false;
  bool awaits_build_id = false;
  const auto produce = [&](size_t slot) {
    Batch& batch = batches[slot];
    batch.items.clear();
    if (awaits_build_id) return false;
    if (!next_records(batch.records)) return deferred_->give_up(batch);
    const std::vector<Record>& records = batch.records.records;
    for (size_t i = 0; i < records.size(); ++i) {
      if (i + kFetchAhead < records.size()) prefetch(records[i + kFetchAhead].body().rest().data());
      if (records[i].type() == RecordType::kBuildId && (has_delivered || !batch.items.empty())) {
        read_ahead_.push_front({{records.begin() + i, records.end()}, batch.records.chunks});
        awaits_build_id = true;
        break;
      }
      try {
        add_items(records[i], options, batch);
        if (has_second_run_) trace_->note(records[i], batch.records.chunks);
      } catch (const Error&) {
        ++damaged_records_;
      }
    }
    has_delivered |= !batch.items.empty();
    progress.set(reader_.progress());
    return true;
  };
  const auto work = [&](size_t slot) {
    transform(batches[slot], slot);
    batches[slot].records.chunks.clear();
  };
  do {
    has_delivered = awaits_build_id = false;
    run_pipeline(produce, work, consume);
  } while (awaits_build_id);
}

void Recording::add_items(const Record& record, const StreamOptions& options, Batch& batch) {
  machine_.advance_to(record.time);
  span_.note(record);
  if (record.type() == RecordType::kSample) {
    const size_t first = batch.items.size();
    add_sample(record, options, batch);
    if (time_choice_) apply_time_choice(batch, first);
    if (record.event->attr.is(perfdata::AttrFlag::kDeferCallchain)) deferred_->hold(batch, first);
    return;
  }
  if (record.type() == RecordType::kCallchainDeferred)
    return deferred_->complete(record, machine_, batch);
  machine_.apply(record);
  omissions_.note(record);
  count_losses(record);
  if (!options.side_band) return;
  auto identity = perfdata::SampleIdentity::parse(record);
  // These are about a thread that may not be the one that caused them.
  if (record.type() == RecordType::kFork || record.type() == RecordType::kExit) {
    const auto task = perfdata::TaskRecord::parse(record);
    identity = {task.pid, task.tid};
  } else if (record.type() == RecordType::kComm || record.type() == RecordType::kMmap ||
             record.type() == RecordType::kMmap2) {
    ByteReader in = record.body();
    identity = {in.read<i32>(), in.read<i32>()};
  }
  batch.items.push_back({record, machine_.view(identity.pid, identity.tid), record.event});
}

void Recording::add_sample(const Record& record, const StreamOptions& options, Batch& batch) {
  const perfdata::Event& event = *record.event;
  if (event.attr.has_waits_in_raw_data()) return add_wait(record, batch);
  i32 pid = Sample::kUnknown;
  i32 tid = Sample::kUnknown;
  if (event.tid_offset) {
    ByteReader in = ByteReader(record.bytes(), record.swapped).seek(event.tid_offset);
    pid = in.read<i32>();
    tid = in.read<i32>();
  }
  Item item{record, machine_.view(pid, tid), &event};
  if (options.stitch_call_stacks && event.attr.has_branch_call_stack())
    item.stitched = stitcher_.stitch(tid, Sample::parse(record).branches);
  if (event.attr.samples(perfdata::field::kRead) &&
      (event.attr.read_format & perfdata::read_format::kId))
    return add_group_members(item, batch);
  batch.items.push_back(std::move(item));
}

// perf has written the two numbers in either order, even within one file.
void Recording::add_wait(const Record& record, Batch& batch) {
  Sample wait = Sample::parse(record);
  const bool is_reversed = machine_.is_process(wait.tid) && !machine_.is_process(wait.pid);
  if (is_reversed) std::swap(wait.pid, wait.tid);
  batch.items.push_back({.record = record,
                         .thread = machine_.view(wait.pid, wait.tid),
                         .event = record.event,
                         .has_ids_reversed = is_reversed});
}

void Recording::add_group_members(const Item& leader, Batch& batch) {
  const Sample sample = Sample::parse(leader.record);
  // An inherited counter counts for each thread apart.
  const i32 thread = leader.event->attr.is(perfdata::AttrFlag::kInherit) ? sample.tid : 0;
  for (size_t i = 0; i < sample.counters.size(); ++i) {
    Item member = leader;
    member.event = header().event_with_id(sample.counters.id(i));
    if (!member.event) continue;
    const u64 value = sample.counters.value(i);
    const u64 before = std::exchange(counter_values_[{sample.counters.id(i), thread}], value);
    member.counted = value >= before ? value - before : value;
    if (member.counted != 0) batch.items.push_back(std::move(member));
  }
}

void Recording::count_losses(const Record& record) {
  throttling_.apply(record);
  if (record.type() == RecordType::kEventUpdate) {
    if (const auto time = perfdata::CpuTime::parse(record)) cpu_time_ = time;
    if (const auto runs = perfdata::TwoRuns::parse(record)) two_runs_ = runs;
  }
  if (record.type() == RecordType::kLost) lost_in_buffers_ += perfdata::lost_count(record);
  // At its end the recorder asks the kernel for the total, and writes that without a time.
  if (record.type() == RecordType::kLostSamples &&
      !(record.misc & perfdata::misc::kDroppedByFilter))
    (record.time ? lost_in_hardware_ : lost_by_final_count_) += perfdata::lost_count(record);
}

bool Recording::parse(const Item& item, Sample& sample) const {
  try {
    new (&sample) Sample(Sample::parse(item.record));  // an assignment would copy 300 bytes
  } catch (const Error&) {
    ++damaged_records_;
    return false;
  }
  if (item.counted) sample.period = item.counted;
  if (item.has_ids_reversed) std::swap(sample.pid, sample.tid);
  return true;
}

RecordingTotals Recording::totals() const {
  RecordingTotals totals{lost_in_hardware_ + std::max(lost_in_buffers_, lost_by_final_count_),
                         damaged_records_, order_.late_records()};
  totals.cpu_time = cpu_time_;
  totals.two_runs = two_runs_;
  totals.span = perfdata::TimeSpan::stated_in(header());
  if (totals.span.empty()) totals.span = span_.span();
  if (trace_) {
    totals.traced_branches = trace_->branches();
    totals.gaps.assign(trace_->gaps().begin(), trace_->gaps().end());
  }
  return totals;
}

}  // namespace bt::stream
