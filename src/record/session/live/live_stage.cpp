#include "record/session/live/live_stage.h"

#include "record/session/kernel/sample_parts.h"

namespace bt::record {

LiveStage::LiveStage(const perfdata::Header& header, const Options& options,
                     const MappedFiles& files, perfdata::ByteWriter& out)
    : header_(header), options_(options), out_(out), unwinder_(files) {
  if (options.tracks_waits) waits_.emplace(header.events[0].attr, tasks_, unwinder_, out);
}

void LiveStage::learn(Bytes records) {
  for_each_record(records, header_, [&](const perfdata::Record& record) { tasks_.apply(record); });
}

Pass LiveStage::add(Pass pass) {
  const u64 settled = waiting_.empty() ? 0 : waiting_.back().time;
  // No record is short enough to lie inside its string, so moving a pass leaves the bytes in place.
  for_each_record(pass.records.bytes(), header_, [&](const perfdata::Record& record) {
    if (!record.event) return;
    waiting_.push_back({record.type() == perfdata::RecordType::kSample
                            ? load<u64>(record.data + record.event->time_offset)
                            : perfdata::SampleIdentity::parse(record).time,
                        record});
  });
  for (const Glimpse& glimpse : pass.glimpses) waiting_.push_back({glimpse.ended, {}, &glimpse});
  std::ranges::stable_sort(waiting_, {}, &Entry::time);
  const auto later = std::ranges::upper_bound(waiting_, settled, {}, &Entry::time);
  for (const Entry& entry : std::span(waiting_.begin(), later)) handle(entry);
  waiting_.erase(waiting_.begin(), later);
  return std::exchange(last_pass_, std::move(pass));
}

void LiveStage::cut_waits(u64 time) {
  if (waits_) waits_->cut(time);
}

void LiveStage::count_waits(bool on) {
  if (waits_) waits_->set_counting(on);
}

void LiveStage::handle(const Entry& entry) {
  if (entry.glimpse) return waits_->note(*entry.glimpse);
  const perfdata::Record& record = entry.record;
  if (waits_) waits_->note(record);
  if (options_.unwinds || waits_) tasks_.apply(record);
  if (options_.unwinds && record.type() == perfdata::RecordType::kSample &&
      record.event->attr.has_copied_stack())
    return write_unwound(record);
  if (options_.keeps_switches || !Switch::of(record)) out_.append(record.bytes());
}

void LiveStage::make_chain(const perfdata::Sample& sample) {
  const Words& recorded = sample.call_chain;
  const Words user = unwind::user_part(recorded);
  LiveProcess* process = tasks_.find(sample.pid);
  // A thread that is exiting has no user part any more, and a 32-bit one only the kernel's.
  const bool unwinds =
      process && !user.empty() && sample.user_registers.abi == perfdata::Registers::kAbi64;
  chain_.clear();
  for (size_t i = 0; i < recorded.size() - (unwinds ? user.size() + 1 : 0); ++i)
    chain_.push_back(recorded[i]);
  // In the middle of an exec, the registers are those of a program that is gone.
  if (unwinds && (sample.cpu_mode() == perfdata::CpuMode::kUser || !sample.user_stack.empty() ||
                  process->range_at(user[0])))
    unwinder_.append_chain(sample, *process, chain_);
}

void LiveStage::write_unwound(const perfdata::Record& record) {
  const auto sample = perfdata::Sample::parse(record);
  const SampleParts parts(record, sample);
  const KeptOfCopy& kept = *options_.unwinds;
  make_chain(sample);
  out_.begin_record(record.type(), record.misc).append(parts.before_chain);
  out_.put<u64>(chain_.size()).words(chain_).append(parts.before_registers);
  if (kept.registers) out_.put<u64>(sample.user_registers.abi);
  for (u64 rest = kept.registers; rest; rest &= rest - 1)
    if (const std::optional<u64> value = sample.user_registers.get(std::countr_zero(rest)))
      out_.put<u64>(*value);
  if (kept.stack) {
    append_stack_copy(
        out_, sample.user_stack.first(std::min<size_t>(kept.stack, sample.user_stack.size())),
        sample.user_stack.size() >= kept.stack);
  }
  out_.append(parts.after_stack).end_record();
}

}  // namespace bt::record
