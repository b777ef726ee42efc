#include "record/x86/exact_trace/thread_totals.h"

#include <emmintrin.h>

#include <bit>

#include "base/error.h"

namespace bt::record::exact_trace {
namespace {

// Adds up the small fields of steps, all at once.
class StepSums {
 public:
  static constexpr size_t kMostSteps = 256;

  [[gnu::always_inline]] void add(const PackedStep& step) {
    const auto* fields = reinterpret_cast<const u8*>(&step) + kFirst;
    sums_ = _mm_add_epi16(sums_, _mm_unpacklo_epi8(_mm_loadu_si64(fields), _mm_setzero_si128()));
  }

  Counts counts() const {
    const auto sum = [this](size_t offset) -> u64 {
      return std::bit_cast<std::array<u16, 8>>(sums_)[offset - kFirst];
    };
    const u64 conditional = sum(offsetof(PackedStep, outcomes));
    const u64 taken = sum(offsetof(PackedStep, branches));
    return {.instructions = sum(offsetof(PackedStep, instructions)),
            .branches = conditional + taken - sum(offsetof(PackedStep, taken)),
            .conditional = conditional,
            .indirect = sum(offsetof(PackedStep, indirect)) - sum(offsetof(PackedStep, returns)),
            .taken = taken};
  }

 private:
  static constexpr size_t kFirst = offsetof(PackedStep, outcomes);
  static_assert(kFirst + 8 == sizeof(PackedStep));

  __m128i sums_{};
};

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
  const auto checked = [&](size_t record) {
    const u32 exit = log.exits[record];
    if (exit >= steps.size()) [[unlikely]]
      fail(kDamagedLog);
    return exit;
  };
  for (size_t i = 0; i + 1 < records;) {
    StepSums sums;
    for (const size_t end = std::min(i + StepSums::kMostSteps, records - 1); i < end; ++i)
      sums.add(steps[checked(i)]);
    counts_ += sums.counts();
  }
  for (size_t i = 0; predictor_ && i + 1 < records; ++i) {
    const Step& step = exits[checked(i)].step;
    counts_.misses +=
        misses_of(step, is_indirect(step.kind) ? log.targets[i] : step.to, *predictor_);
  }
  return records - 1;
}

void ThreadTotals::follow(const Step& step, u64) {
  StepSums sums;
  sums.add(PackedStep(step));
  counts_ += sums.counts();
  if (predictor_) counts_.misses += misses_of(step, step.to, *predictor_);
}

void ThreadTotals::resume(u64 address, u64 code_time) {
  if (predictor_ && !running_) predictor_->start_at(address);
  Follower::resume(address, code_time);
}

}  // namespace bt::record::exact_trace
