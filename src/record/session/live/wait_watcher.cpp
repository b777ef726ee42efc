#include "record/session/live/wait_watcher.h"

#include "formats/perfdata/sample.h"
#include "record/session/events/sampling.h"
#include "replay/unwind/stack_end.h"

namespace bt::record {

std::optional<Switch> Switch::of(const perfdata::Record& record) {
  if (record.type() != perfdata::RecordType::kSwitch &&
      record.type() != perfdata::RecordType::kSwitchCpuWide)
    return std::nullopt;
  const auto who = perfdata::SampleIdentity::parse(record);
  const Kind kind = !(record.misc & perfdata::misc::kSwitchOut)       ? Kind::kIn
                    : record.misc & perfdata::misc::kSwitchOutPreempt ? Kind::kIsPreempted
                                                                      : Kind::kBlocks;
  return Switch{who.pid, who.tid, who.cpu, who.time, kind};
}

void WaitWatcher::note(const perfdata::Record& record) {
  const std::optional<Switch> change = Switch::of(record);
  if (!change || change->tid <= 0) return;
  Switch& latest = changed_[change->tid];
  if (change->time >= latest.time) latest = *change;
}

void WaitWatcher::look(std::vector<Glimpse>& glimpses) {
  for (const auto& [tid, change] : changed_) {
    if (change.kind == Switch::Kind::kBlocks)
      unseen_[tid] = change;
    else
      unseen_.erase(tid);
  }
  changed_.clear();
  // The buffers must be emptied meanwhile, and a read can sleep.
  for (const u64 began = time_by(clock_);
       !unseen_.empty() && time_by(clock_) - began < kInterval;) {
    auto next = unseen_.lower_bound(next_thread_);
    if (next == unseen_.end()) next = unseen_.begin();
    const Switch blocked = unseen_.extract(next).mapped();
    next_thread_ = blocked.tid + 1;
    if (std::optional<Glimpse> glimpse = read_stack(blocked.pid, blocked.tid))
      glimpses.push_back(std::move(*glimpse));
  }
}

std::optional<Glimpse> WaitWatcher::read_stack(i32 pid, i32 tid) {
  Glimpse glimpse{.tid = tid, .began = time_by(clock_)};
  const std::optional<BlockedAt> place = where_blocked(pid, tid);
  if (!place) return std::nullopt;
  glimpse.place = *place;
  buffer_.resize(unwind::kLargestUnwoundCopy);
  const Bytes stack = read_memory(tid, place->stack_pointer, buffer_);
  glimpse.ended = time_by(clock_);
  glimpse.stack.assign(stack.begin(), stack.end());
  glimpse.is_filled = stack.size() == buffer_.size();
  return glimpse;
}

}  // namespace bt::record
