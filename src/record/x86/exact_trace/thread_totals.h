#pragma once

#include <memory>

#include "binary/isa/predictor.h"
#include "record/x86/exact_trace/follower.h"

namespace bt::record::exact_trace {

// Counts a thread's instructions and branches, and keeps nothing else of them.
class ThreadTotals final : public Follower {
 public:
  explicit ThreadTotals(bool predicts)
      : predictor_(predicts ? std::make_unique<isa::Predictor>() : nullptr) {}

  size_t add_many(const CodeCache& cache, const Log& log, size_t records, u64 code_time) override;
  void resume(u64 address, u64 code_time) override;

 private:
  void follow(const Step& step, u64 stack_pointer) override;

  std::unique_ptr<isa::Predictor> predictor_;
};

}  // namespace bt::record::exact_trace
