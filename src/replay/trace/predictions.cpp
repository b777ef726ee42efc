#include "replay/trace/predictions.h"

#include "binary/isa/predictor.h"

namespace bt::trace {
namespace {

constexpr size_t kMostPredictors = 256;

}  // namespace

Predictors::Predictors() = default;
Predictors::~Predictors() = default;

isa::Predictor& Predictors::predictor_of(i32 tid) {
  if (threads_.size() == kMostPredictors && !threads_.contains(tid))
    threads_.erase(std::ranges::min_element(
        threads_, {}, [](const auto& thread) { return thread.second.last_used; }));
  Thread& thread = threads_[tid];
  if (!thread.predictor) thread.predictor = std::make_unique<isa::Predictor>();
  thread.last_used = ++uses_;
  return *thread.predictor;
}

void Predictors::predict(const Stretch& stretch, Predictions& predictions) {
  isa::Predictor& predictor = predictor_of(stretch.context.tid);
  predictions.verdicts.resize(stretch.branches.size());
  predictions.passed_misses.clear();
  Verdict* next = predictions.verdicts.data();
  u64 start = stretch.start;
  predictor.start_at(start);
  for (const Branch& branch : stretch.branches) {
    u8 passed_missed = 0;
    for (u32 order = 1; order <= branch.passed; ++order) {
      if (!predictor.pass_conditional()) [[likely]]
        continue;
      ++passed_missed;
      predictions.passed_misses.push_back({start, order});
    }
    start = branch.to;
    bool missed = false;
    if (branch.from && branch.to) [[likely]]
      missed = predictor.take(branch.transfer, branch.from, branch.length, branch.to);
    else
      predictor.start_at(start);
    *next++ = {missed, passed_missed};
  }
}

}  // namespace bt::trace
