#include "record/translate/tracee.h"

#include <sys/wait.h>

#include <cerrno>
#include <csignal>

#include "base/error.h"

namespace bt::record::translate {

unsigned long long& register_of(Registers& registers, u8 number) {
  using R = Registers;
  static constexpr unsigned long long R::*kMembers[] = {
      &R::rax, &R::rcx, &R::rdx, &R::rbx, &R::rsp, &R::rbp, &R::rsi, &R::rdi,
      &R::r8,  &R::r9,  &R::r10, &R::r11, &R::r12, &R::r13, &R::r14, &R::r15};
  return registers.*kMembers[number];
}

void Tracee::request(__ptrace_request what, u64 address, const void* data) const {
  if (ptrace(what, tid_, address, data) == 0) return;
  if (errno == ESRCH) throw ThreadKilled();
  fail_errno("ptrace");
}

Registers Tracee::registers() const {
  Registers registers{};
  request(PTRACE_GETREGS, 0, &registers);
  return registers;
}

void Tracee::set_registers(const Registers& registers) const {
  request(PTRACE_SETREGS, 0, &registers);
}

u64 Tracee::event_message() const {
  u64 message = 0;
  request(PTRACE_GETEVENTMSG, 0, &message);
  return message;
}

i64 Tracee::run_syscall(u64 instruction, u64 number, std::initializer_list<u64> arguments) const {
  constexpr u8 kArgumentRegisters[] = {7, 6, 2, 10, 8, 9};
  const Registers saved = registers();
  Registers call = saved;
  call.rip = instruction;
  call.rax = number;
  call.orig_rax = -1;
  for (const u8* reg = kArgumentRegisters; const u64 argument : arguments)
    register_of(call, *reg++) = argument;
  u64 saved_mask = 0;
  const u64 all_signals = ~u64{0};
  request(PTRACE_GETSIGMASK, sizeof saved_mask, &saved_mask);
  request(PTRACE_SETSIGMASK, sizeof all_signals, &all_signals);
  set_registers(call);

  bool stop_requested = false;
  int other_signal = 0;
  for (int syscall_stops = 0; syscall_stops < 2 && !other_signal;) {
    resume();
    // The stop is left for the main loop, which must see it if it is the thread's end.
    siginfo_t stop{};
    while (waitid(P_PID, tid_, &stop, WEXITED | WSTOPPED | WNOWAIT | __WALL) != 0)
      if (errno != EINTR) throw ThreadKilled();
    if (stop.si_code != CLD_TRAPPED || stop.si_status >> 8 == PTRACE_EVENT_EXIT)
      throw ThreadKilled();
    if (stop.si_status == (SIGTRAP | 0x80))
      ++syscall_stops;
    else if (stop.si_status == SIGSTOP)
      stop_requested = true;
    else if (stop.si_status >> 8 == 0)
      other_signal = stop.si_status;
  }
  const i64 result = other_signal ? -EPERM : registers().rax;
  set_registers(saved);
  request(PTRACE_SETSIGMASK, sizeof saved_mask, &saved_mask);
  if (stop_requested) kill(static_cast<pid_t>(tid_), SIGSTOP);
  return result;
}

}  // namespace bt::record::translate
