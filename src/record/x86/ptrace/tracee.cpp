#include "record/x86/ptrace/tracee.h"

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"

namespace bt::record {
namespace {

constexpr u8 kArgumentRegisters[] = {7, 6, 2, 10, 8, 9};

}  // namespace

unsigned long long& register_of(Registers& registers, u8 number) {
  using R = Registers;
  static constexpr unsigned long long R::*kMembers[] = {
      &R::rax, &R::rcx, &R::rdx, &R::rbx, &R::rsp, &R::rbp, &R::rsi, &R::rdi,
      &R::r8,  &R::r9,  &R::r10, &R::r11, &R::r12, &R::r13, &R::r14, &R::r15};
  return registers.*kMembers[number];
}

CallArguments call_arguments(Registers registers) {
  CallArguments arguments;
  for (size_t i = 0; i < arguments.size(); ++i)
    arguments[i] = register_of(registers, kArgumentRegisters[i]);
  return arguments;
}

void set_call_arguments(Registers& registers, const CallArguments& arguments) {
  for (size_t i = 0; i < arguments.size(); ++i)
    register_of(registers, kArgumentRegisters[i]) = arguments[i];
}

bool will_restart(const Registers& exit) {
  // ERESTARTSYS, ERESTARTNOINTR, ERESTARTNOHAND and ERESTART_RESTARTBLOCK, which only tracers see.
  const u64 error = -exit.rax;
  return is_at_call(exit) && ((error >= 512 && error <= 514) || error == 516);
}

// Not through the C library, whose type for `what` differs from one library to the next.
bool Tracee::try_request(int what, u64 address, const void* data) const {
  return syscall(SYS_ptrace, i64{what}, i64{id_}, address, data) >= 0;
}

void Tracee::request(int what, u64 address, const void* data) const {
  if (try_request(what, address, data)) return;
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

siginfo_t Tracee::signal() const {
  siginfo_t info{};
  request(PTRACE_GETSIGINFO, 0, &info);
  return info;
}

std::optional<u64> Tracee::read_word(u64 address) const {
  u64 word = 0;
  return try_request(PTRACE_PEEKDATA, address, &word) ? std::optional(word) : std::nullopt;
}

i64 Tracee::run_syscall(u64 instruction, u64 number, const CallArguments& arguments) const {
  const Registers saved = registers();
  return run_syscall({instruction, saved.rsp, false, saved}, number, arguments);
}

// Signals are blocked only while the registers are the detour's, whose code may then unblock them.
i64 Tracee::run_syscall(const Detour& detour, u64 number, const CallArguments& arguments) const {
  Registers call = detour.afterwards;
  call.rip = detour.instruction + (detour.is_at_entry ? kCallInstructionSize : 0);
  call.rsp = detour.stack_pointer;
  call.rax = number;
  call.orig_rax = detour.is_at_entry ? number : -1;
  set_call_arguments(call, arguments);
  u64 saved_mask = 0;
  const u64 all_signals = ~u64{0};
  request(PTRACE_GETSIGMASK, sizeof saved_mask, &saved_mask);
  set_registers(call);
  request(PTRACE_SETSIGMASK, sizeof all_signals, &all_signals);

  bool stop_requested = false;
  int other_signal = 0;
  for (int syscall_stops = detour.is_at_entry; syscall_stops < 2 && !other_signal;) {
    request(PTRACE_SYSCALL);
    // The stop is left for the main loop, which must see it if it is the thread's end.
    siginfo_t stop{};
    while (waitid(P_PID, id_, &stop, WEXITED | WSTOPPED | WNOWAIT | __WALL) != 0)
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
  request(PTRACE_SETSIGMASK, sizeof saved_mask, &saved_mask);
  set_registers(detour.afterwards);
  if (stop_requested) kill(id_, SIGSTOP);
  return result;
}

}  // namespace bt::record
