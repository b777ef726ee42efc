#pragma once

#include <sys/types.h>

#include <algorithm>

namespace bt::record {

// Finds the thread that gives nearly all of the tracer's work, if there is one. A short burst of
// other reports does not unseat it.
class LoneThread {
 public:
  // 0 if there is none.
  pid_t id() const { return is_established_ ? candidate_ : 0; }

  void note_sample(pid_t thread) {
    if (thread != candidate_) charge(kCostOfOtherSample);
    if (credit_ == 0) candidate_ = thread;
    if (thread != candidate_) return;
    credit_ = std::min(credit_ + 1, kMostCredit);
    is_established_ |= credit_ >= kCreditToEstablish;
  }
  // A signal, a fork and so on.
  void note_event(pid_t thread) {
    if (thread != candidate_) charge(1);
  }
  void note_end(pid_t thread) { charge(thread == candidate_ ? kMostCredit : 1); }

 private:
  static constexpr int kCreditToEstablish = 3;
  static constexpr int kCostOfOtherSample = 6;
  static constexpr int kMostCredit = 18;

  void charge(int cost) {
    credit_ = std::max(credit_ - cost, 0);
    is_established_ &= credit_ > 0;
  }

  pid_t candidate_ = 0;
  int credit_ = 0;
  bool is_established_ = false;
};

}  // namespace bt::record
