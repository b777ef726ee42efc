#pragma once

#include <algorithm>

#include "record/x86/ptrace/call_mender.h"

namespace bt::record {

// Chooses the threads whose system calls the supervisor sees, at two stops a call.
//
// A call that it sees is mended exactly. One that it does not see gets its time-out anew when it is
// first interrupted, and is not mended at all if another thread takes the signal that woke it. So
// threads are watched for as long as they mostly wait, and the watch ends for those that are busy.
class CallWatch {
 public:
  using Clock = CallMender::Clock;

  // A thread's, in calls.
  struct Credit {
    i64 calls = kMostCredit;
    Clock::time_point entry;
  };

  static void note_entry(Credit& credit) { credit.entry = Clock::now(); }

  // Whether the thread stays watched.
  bool note_exit(Credit& credit, u64 number, bool was_mended) {
    const Clock::time_point now = Clock::now();
    if (was_mended) credit.calls = kMostCredit;
    if (BlockingCall::is_possible(number)) credit.calls += (now - credit.entry) / kPriceOfCall;
    credit.calls = std::min(credit.calls - 1, kMostCredit);
    // All threads together are limited too.
    const Clock::time_point paid_until = std::max(paid_until_, now - kSavings) + kPriceOfCall;
    if (credit.calls < 0 || paid_until > now) return false;
    paid_until_ = paid_until;
    return true;
  }

 private:
  static constexpr i64 kMostCredit = 64;
  // The time that earns one, which makes the stops about 3% of it.
  static constexpr std::chrono::milliseconds kPriceOfCall{1};
  static constexpr std::chrono::milliseconds kSavings{500};

  Clock::time_point paid_until_;
};

}  // namespace bt::record
