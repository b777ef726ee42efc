#include "record/session/live/wait_tracker.h"

#include "record/session/events/sampling.h"

namespace bt::record {
namespace {

namespace field = perfdata::field;

constexpr u64 kWaitEventId = u64{1} << 48;  // the kernel counts its own from 1
// More than this on one sample would be no estimate.
constexpr u64 kMostBriefTime = 100 * WaitWatcher::kInterval;

// A mask and values, by the numbers of the kernel's asm/perf_regs.h. vfork keeps its return address
// in the register of an argument.
std::pair<u64, std::vector<u64>> registers_at(const BlockedAt& place) {
#if defined(__x86_64__)
  if (const std::vector<u64>& in = place.arguments; in.size() == 6)
    return {0x701b8,
            {in[2], in[1], in[0], place.stack_pointer, place.address, in[4], in[5], in[3]}};
  return {0x180, {place.stack_pointer, place.address}};
#else
  return {u64{3} << 31, {place.stack_pointer, place.address}};
#endif
}

}  // namespace

perfdata::EventToWrite WaitTracker::make_event(const perfdata::Attr& model) {
  perfdata::Attr attr = make_dummy_event(model).attr;
  attr.is_off_cpu = true;
  attr.config = PERF_COUNT_SW_BPF_OUTPUT;
  attr.sample_type |= field::kPeriod | field::kCallchain;
  attr.sample_stack_user = unwind::kLargestUnwoundCopy;
  return {attr, "offcpu-time", {kWaitEventId}};
}

void WaitTracker::note(const perfdata::Record& record) {
  if (record.type() == perfdata::RecordType::kExit) {
    const auto exit = perfdata::TaskRecord::parse(record);
    if (auto ended = threads_.extract(exit.tid)) write_brief_time(ended.mapped(), exit.time);
  }
  if (record.type() == perfdata::RecordType::kSample && record.event &&
      record.cpu_mode() == perfdata::CpuMode::kUser) {
    // It runs, so the record of that was lost.
    const auto running = threads_.find(load<i32>(record.data + record.event->tid_offset + 4));
    if (running != threads_.end()) running->second.last.kind = Switch::Kind::kIn;
  }
  const std::optional<Switch> change = Switch::of(record);
  // The kernel's own threads wait for work, and one that has exited leaves its CPU for good.
  const LiveProcess* process = change ? tasks_.find(change->pid) : nullptr;
  if (!process || process->ranges.empty() || !process->threads.contains(change->tid)) return;
  Thread& thread = threads_[change->tid];
  if (change->time < thread.last.time) return;  // the recorder's own, of a wait that has ended
  if (change->kind == Switch::Kind::kIn) end_wait(thread, change->time);
  thread.last = *change;
  thread.chain.clear();
}

void WaitTracker::note(const Glimpse& glimpse) {
  const auto found = threads_.find(glimpse.tid);
  if (found == threads_.end()) return;
  Thread& thread = found->second;
  LiveProcess* process = tasks_.find(thread.last.pid);
  if (thread.last.kind != Switch::Kind::kBlocks || thread.last.time > glimpse.began || !process)
    return;
  const auto [mask, values] = registers_at(glimpse.place);
  perfdata::Sample sample;
  sample.pid = thread.last.pid;
  sample.time = glimpse.ended;
  sample.user_registers = {perfdata::Registers::kAbi64, mask,
                           Words(reinterpret_cast<const u8*>(values.data()), values.size(), false)};
  sample.user_stack = glimpse.stack;
  sample.user_stack_filled = glimpse.is_filled;
  thread.chain.clear();
  unwinder_.append_chain(sample, *process, thread.chain);
}

void WaitTracker::end_wait(Thread& thread, u64 time) {
  const u64 start = std::max(thread.last.time, thread.counted_until);
  if (thread.last.kind != Switch::Kind::kBlocks || time <= start || !is_counting_) return;
  const u64 length = time - start;
  // A look can be somewhat late.
  const bool is_brief = length < WaitWatcher::kInterval * 3 / 2;
  if (!is_brief) return write(thread, time, length, thread.chain);
  thread.brief_time += length;
  if (!thread.chain.empty()) write(thread, time, std::exchange(thread.brief_time, 0), thread.chain);
  if (thread.brief_time > kMostBriefTime) write_brief_time(thread, time);
}

void WaitTracker::write_brief_time(Thread& thread, u64 time) {
  if (thread.brief_time) write(thread, time, std::exchange(thread.brief_time, 0), {});
}

void WaitTracker::cut(u64 time) {
  for (auto& [tid, thread] : threads_) {
    end_wait(thread, time);
    write_brief_time(thread, time);
    thread.counted_until = time;
  }
}

void WaitTracker::write(const Thread& thread, u64 time, u64 length, std::span<const u64> chain) {
  const u64 unseen[] = {perfdata::context::kUser, 0, unwind::mark_of(unwind::StackEnd::kUnseen)};
  if (chain.empty()) chain = unseen;
  out_.begin_record(perfdata::RecordType::kSample, static_cast<u16>(perfdata::CpuMode::kUser));
  out_.put<u64>(chain[1]).put<u32>(thread.last.pid).put<u32>(thread.last.tid).put<u64>(time);
  if (event_.attr.samples(field::kAddr)) out_.put<u64>(0);
  out_.put<u64>(kWaitEventId);
  if (event_.attr.samples(field::kCpu)) out_.put<u32>(thread.last.cpu).put<u32>(0);
  out_.put<u64>(length).put<u64>(chain.size()).words(chain).end_record();
}

}  // namespace bt::record
