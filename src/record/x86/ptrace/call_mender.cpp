#include "record/x86/ptrace/call_mender.h"

#include <cerrno>
#include <utility>

namespace bt::record {
namespace {

constexpr i64 kRestartUnlessHandled = -514;  // the kernel's ERESTARTNOHAND

constexpr std::chrono::seconds kTimeToFinishTransfer{2};

}  // namespace

bool CallMender::note_entry() {
  const bool is_new = phase_ != Phase::kBeforeEntry;
  phase_ = is_new ? Phase::kUntouched : Phase::kInside;
  if (is_new) entered_ = Clock::now();
  return is_new;
}

bool CallMender::mend(const Tracee& thread, Registers& exit) {
  if (phase_ == Phase::kBeforeEntry) return true;
  if (phase_ == Phase::kLeft || phase_ == Phase::kOver || !is_at_call(exit)) return false;
  const auto result = static_cast<i64>(exit.rax);
  if (!call_) {
    phase_ = will_restart(exit) && !winding_up_since_ ? Phase::kBeforeEntry : Phase::kLeft;
    call_ = BlockingCall::cut_short(thread, exit);
    if (!call_) return phase_ == Phase::kBeforeEntry;
    first_exit_ = exit;
    done_ = 0;
    if (!entered_) entered_ = Clock::now();
  }

  const bool has_moved = result > 0 && call_->size();
  if (has_moved) done_ += result;
  const bool is_unfinished =
      has_moved ? done_ < call_->size() : result == -EINTR || will_restart(exit);
  const auto end = deadline();
  if (is_unfinished && (!end || Clock::now() < *end)) {
    Registers again = first_exit_;
    call_->skip(done_, again);
    again.rip -= kCallInstructionSize;
    again.rax = std::exchange(again.orig_rax, -1);
    thread.set_registers(again);
    phase_ = Phase::kBeforeEntry;
    return true;
  }
  finish(thread, exit,
         !is_unfinished      ? result
         : winding_up_since_ ? kRestartUnlessHandled
                             : call_->result_after_timeout());
  return false;
}

bool CallMender::give_up(const Tracee& thread) {
  if (phase_ != Phase::kBeforeEntry) return false;
  Registers exit{};
  if (call_) finish(thread, exit, -EINTR);
  phase_ = Phase::kOver;
  return true;
}

void CallMender::finish(const Tracee& thread, Registers& exit, i64 result) {
  exit = first_exit_;
  exit.rax = done_ ? done_ : result;
  call_.reset();
  phase_ = Phase::kOver;
  thread.set_registers(exit);
}

void CallMender::wind_up() {
  if (!winding_up_since_) winding_up_since_ = Clock::now();
}

std::optional<CallMender::Clock::time_point> CallMender::deadline() const {
  std::optional<Clock::time_point> end;
  if (call_ && call_->timeout()) end = *entered_ + *call_->timeout();
  if (!winding_up_since_) return end;
  const Clock::time_point last = *winding_up_since_ + kTimeToFinishTransfer * is_mid_transfer();
  return std::min(end.value_or(last), last);
}

}  // namespace bt::record
