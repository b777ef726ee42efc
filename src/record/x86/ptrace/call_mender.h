#pragma once

#include "record/x86/ptrace/blocking_call.h"

namespace bt::record {

// Gives one thread's system calls the results that they would have had untraced.
//
// The kernel drops a signal that a program ignores, such as SIGCHLD, unless the program is traced.
// Then the signal wakes the thread, as do the tracer's own requests, and a BlockingCall returns
// early. So the thread is put back on its system call instruction to do the rest, as often as it
// takes, and at the end gets its own arguments back with the result of the whole.
//
// A time-out starts anew each time. The tracer therefore interrupts the call at deadline(), and the
// mender then reports the time-out itself. The deadline counts from the call's entry if the tracer
// saw that, and else from the first interruption, so it is never early.
class CallMender {
 public:
  using Clock = std::chrono::steady_clock;

  // False if this only goes on with an earlier call.
  bool note_entry();
  // The thread is leaving a call, perhaps by way of a signal that the program will not see. True if
  // the call goes on. Otherwise `exit` is what the program gets.
  bool mend(const Tracee& thread, Registers& exit);
  // The program is to see a signal or to stop, which does end the call. False if none was going on.
  bool give_up(const Tracee& thread);
  // The call's result stands, whatever stops the thread before its next call.
  void leave_as_it_is() { phase_ = Phase::kOver; }
  // The tracer is leaving. A wait goes back to the kernel, and a transfer gets a while to finish.
  void wind_up();
  // The thread runs on, and its calls go unseen.
  void lose_sight() { *this = {}; }

  // The thread's next entry or exit must be reported.
  bool needs_sight() const { return phase_ > Phase::kLeft; }
  bool has_mended() const { return phase_ == Phase::kOver; }
  // The thread's registers are not the program's.
  bool is_mid_transfer() const { return call_ && done_; }
  std::optional<Clock::time_point> deadline() const;

 private:
  enum class Phase : u8 {
    kUntouched,
    kLeft,         // untouched, and its result has been judged
    kBeforeEntry,  // it is about to be run again
    kInside,       // it is running again
    kOver,
  };

  void finish(const Tracee& thread, Registers& exit, i64 result);

  Phase phase_ = Phase::kUntouched;
  std::optional<Clock::time_point> entered_;
  std::optional<Clock::time_point> winding_up_since_;
  std::optional<BlockingCall> call_;  // empty while the kernel restarts one by itself
  Registers first_exit_{};
  u64 done_ = 0;
};

}  // namespace bt::record
