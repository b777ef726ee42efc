#include "record/x86/exact_trace/thread_totals.h"

#include "base/error.h"

namespace bt::record::exact_trace {
namespace {

[[gnu::always_inline]] inline void count_step(const PackedStep& step, Counts& counts) {
  counts.instructions += step.instructions;
  counts.branches += step.outcomes + step.branches - step.taken;
  counts.conditional += step.outcomes;
  counts.taken += step.branches;
  counts.indirect += step.indirect - step.returns;
}

[[gnu::always_inline]] inline u32 misses_of(const Step& step, u64 to, isa::Predictor& predictor) {
  using enum isa::Transfer;
  constexpr isa::Transfer kTransfers[] = {kConditional,  kJump,         kCall,
                                          kIndirectJump, kIndirectCall, kReturn};
  u32 misses = 0;
  for (u32 left = step.not_taken; left > 0; --left) misses += predictor.pass_conditional();
  if (is_taken_branch(step.kind))
    misses +=
        predictor.take(kTransfers[static_cast<size_t>(step.kind)], step.from, step.length, to);
  return misses;
}

}  // namespace

size_t ThreadTotals::add_many(const CodeCache& cache, const Log& log, size_t records, u64) {
  const std::span<const PackedStep> steps = cache.packed_steps();
  const std::span<const Exit> exits = cache.exits();
  Counts sums;
  for (size_t i = 0; i + 1 < records; ++i) {
    const u32 exit = log.exits[i];
    if (exit >= steps.size()) fail(kDamagedLog);
    count_step(steps[exit], sums);
    if (!predictor_) continue;
    const Step& step = exits[exit].step;
    sums.misses += misses_of(step, is_indirect(step.kind) ? log.targets[i] : step.to, *predictor_);
  }
  counts_ += sums;
  return records - 1;
}

void ThreadTotals::follow(const Step& step, u64) {
  count_step(PackedStep(step), counts_);
  if (predictor_) counts_.misses += misses_of(step, step.to, *predictor_);
}

void ThreadTotals::resume(u64 address, u64 code_time) {
  if (predictor_ && !running_) predictor_->start_at(address);
  Follower::resume(address, code_time);
}

}  // namespace bt::record::exact_trace
