#include "record/stacks/interrupted_wait.h"

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "record/target/procfs.h"

namespace bt::record {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr i64 kRestartUnlessHandled = -514;  // the kernel's ERESTARTNOHAND

enum class Timeout : u8 { kNone, kMilliseconds, kTimespec };

struct Wait {
  i64 number;  // on x86-64
  Timeout timeout;
  GeneralRegister timeout_in;
  i64 result_after_timeout;
};

// From signal(7), "Interruption of system calls and library functions by stop signals".
constexpr Wait kWaits[] = {
    {65, Timeout::kNone, kRax, 0},             // semop
    {128, Timeout::kTimespec, kRdx, -EAGAIN},  // rt_sigtimedwait
    {208, Timeout::kTimespec, kR8, 0},         // io_getevents
    {220, Timeout::kTimespec, kR10, -EAGAIN},  // semtimedop
    {232, Timeout::kMilliseconds, kR10, 0},    // epoll_wait
    {281, Timeout::kMilliseconds, kR10, 0},    // epoll_pwait
    {441, Timeout::kTimespec, kR10, 0},        // epoll_pwait2
};

Seconds timeout_of(const Wait& wait, pid_t thread, const CpuRegisters& registers) {
  const u64 argument = registers.general[wait.timeout_in];
  if (wait.timeout == Timeout::kMilliseconds && static_cast<i32>(argument) >= 0)
    return Seconds(static_cast<i32>(argument) / 1e3);
  if (wait.timeout != Timeout::kTimespec || !argument) return Seconds::max();
  return Seconds(read_thread_word(thread, argument).value_or(0) +
                 read_thread_word(thread, argument + 8).value_or(0) / 1e9);
}

bool is_ignored(int signal, const TaskStatus& status) {
  const bool by_default = signal == SIGCHLD || signal == SIGURG || signal == SIGWINCH;
  return status.has_signal("SigIgn", signal) ||
         (by_default && !status.has_signal("SigCgt", signal));
}

}  // namespace

void InterruptedWait::undo_if_needless(pid_t thread, const ThreadState& state, int signal) {
  if (!state.is_64_bit() || static_cast<i64>(state.registers.general[kRax]) != -EINTR) return;
  const Wait* wait = std::ranges::find(kWaits, state.system_call, &Wait::number);
  if (wait == std::end(kWaits)) return;
  const TaskStatus status(thread);
  if (signal && !is_ignored(signal, status)) return;

  // Since the last restart, the same call has slept once, and once more for this stop.
  const u64 sleeps = status.number("voluntary_ctxt_switches");
  const auto now = std::chrono::steady_clock::now();
  if (registers_ != state.registers.general || sleeps > sleeps_ + 2) first_restart_ = now;
  registers_ = state.registers.general;
  sleeps_ = sleeps;
  const bool is_over = now - first_restart_ > timeout_of(*wait, thread, state.registers);
  if (is_over) registers_ = {};
  set_system_call_result(thread, is_over ? wait->result_after_timeout : kRestartUnlessHandled);
}

}  // namespace bt::record
