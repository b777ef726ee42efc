#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>

#include "replay/trace/path.h"

namespace bt::isa {
class Predictor;
}

namespace bt::trace {

// How the model fared with one taken branch, and with those not taken on the way to it.
struct Verdict {
  u8 missed : 1 = 0;
  u8 passed_missed : 7 = 0;
};

// A conditional branch that was mispredicted and not taken.
struct PassedMiss {
  u64 start = 0;  // of the straight code that it is in
  u64 order = 0;  // among the conditional branches from there, from 1
};

struct Predictions {
  std::vector<Verdict> verdicts;  // by branch
  std::vector<PassedMiss> passed_misses;
};

// A predictor for each thread. Past a few hundred, a new thread takes the place of the one that has
// been idle longest, so memory does not follow their number.
class Predictors {
 public:
  Predictors();
  ~Predictors();

  // Takes each thread's stretches in order.
  void predict(const Stretch& stretch, Predictions& predictions);

 private:
  struct Thread {
    std::unique_ptr<isa::Predictor> predictor;
    u64 last_used = 0;
  };

  isa::Predictor& predictor_of(i32 tid);

  absl::flat_hash_map<i32, Thread> threads_;
  u64 uses_ = 0;
};

}  // namespace bt::trace
