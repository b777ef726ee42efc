#include "formats/perfdata/time_order.h"

#include <algorithm>

namespace bt::perfdata {
namespace {

constexpr size_t kBatchRecords = 512;
constexpr size_t kBatchBytes = size_t{1} << 20;

// Recordings without rounds would wait whole. Past these sizes, the older half goes.
constexpr size_t kMaxWaitingRecords = size_t{4} << 20;
constexpr size_t kMaxHeldBytes = size_t{768} << 20;

}  // namespace

TimeOrder::TimeOrder(Reader& reader)
    : reader_(reader), sorts_(reader.header().events.front().attr.is(AttrFlag::kSampleIdAll)) {}

bool TimeOrder::next(RecordBatch& batch) {
  batch.records.clear();
  batch.chunks.clear();
  ++batch_number_;
  size_t bytes = 0;
  while (batch.records.size() < kBatchRecords && bytes < kBatchBytes) {
    if (next_ready_ < ready_.size()) {
      bytes += ready_[next_ready_].record.size;
      take(ready_[next_ready_++], batch);
      continue;
    }
    if (ended_ || (!batch.records.empty() && reader_.may_block())) break;
    ready_.clear();
    next_ready_ = 0;
    read_one();
  }
  return !batch.records.empty();
}

void TimeOrder::read_one() {
  Record record;
  if (!reader_.next(record)) {
    ended_ = true;
    return release_until(UINT64_MAX);
  }
  const Entry entry{record, hold(reader_.chunk())};
  if (reader_.chunk()->on_heap()) held_bytes_ += record.size;
  if (record.type() == RecordType::kFinishedRound)
    release_until(std::exchange(previous_round_time_, newest_time_));
  if (!sorts_ || record.time == 0) return ready_.push_back(entry);

  late_records_ += record.time < released_time_;
  newest_time_ = std::max(newest_time_, record.time);
  waiting_.push_back(entry);
  if (waiting_.size() > kMaxWaitingRecords || held_bytes_ > kMaxHeldBytes) {
    sort_waiting();
    release_until(waiting_[waiting_.size() / 2].record.time);
  }
}

size_t TimeOrder::hold(const std::shared_ptr<const Chunk>& chunk) {
  if (held_.empty() || held_[newest_slot_].chunk != chunk) {
    if (free_slots_.empty()) {
      free_slots_.push_back(held_.size());
      held_.emplace_back();
    }
    newest_slot_ = free_slots_.back();
    free_slots_.pop_back();
    held_[newest_slot_] = {chunk};
  }
  ++held_[newest_slot_].records;
  return newest_slot_;
}

// The records of one buffer are in order already, so merging those runs is all there is to do.
void TimeOrder::sort_waiting() {
  const auto older = [](const Entry& a, const Entry& b) { return a.record.time < b.record.time; };
  while (!std::is_sorted(waiting_.begin(), waiting_.end(), older)) {
    scratch_.resize(waiting_.size());
    auto out = scratch_.begin();
    for (auto first = waiting_.begin(); first != waiting_.end();) {
      const auto middle = std::is_sorted_until(first, waiting_.end(), older);
      const auto last = std::is_sorted_until(middle, waiting_.end(), older);
      out = std::merge(first, middle, middle, last, out, older);
      first = last;
    }
    waiting_.swap(scratch_);
  }
}

void TimeOrder::release_until(u64 time) {
  if (time == 0) return;
  sort_waiting();
  const auto end = std::ranges::partition_point(
      waiting_, [time](const Entry& entry) { return entry.record.time <= time; });
  if (end != waiting_.begin()) released_time_ = end[-1].record.time;
  ready_.insert(ready_.end(), waiting_.begin(), end);
  waiting_.erase(waiting_.begin(), end);
}

void TimeOrder::take(const Entry& entry, RecordBatch& batch) {
  batch.records.push_back(entry.record);
  HeldChunk& held = held_[entry.chunk];
  if (std::exchange(held.last_batch, batch_number_) != batch_number_)
    batch.chunks.push_back(held.chunk);
  if (held.chunk->on_heap()) held_bytes_ -= entry.record.size;
  if (--held.records > 0) return;
  held.chunk.reset();
  free_slots_.push_back(entry.chunk);
}

}  // namespace bt::perfdata
