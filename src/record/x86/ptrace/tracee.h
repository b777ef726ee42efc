#pragma once

#include <sys/ptrace.h>
#include <sys/user.h>

#include <array>
#include <csignal>
#include <optional>

#include "base/types.h"

namespace bt::record {

using Registers = user_regs_struct;
using CallArguments = std::array<u64, 6>;

inline constexpr u64 kCallInstructionSize = 2;

// `number` is as instructions encode it.
unsigned long long& register_of(Registers& registers, u8 number);
CallArguments call_arguments(Registers registers);
void set_call_arguments(Registers& registers, const CallArguments& arguments);
inline bool is_64_bit(const Registers& registers) { return registers.cs == 0x33; }
// The thread is entering or leaving a system call.
inline bool is_at_call(const Registers& registers) {
  return static_cast<i64>(registers.orig_rax) >= 0;
}
// Whether the kernel will run the call again, unless a signal handler comes between.
bool will_restart(const Registers& exit);

// Thrown when a thread is killed while the recorder works on it. Its end is reported next.
struct ThreadKilled {};

// A thread that is stopped under ptrace. What it is asked throws ThreadKilled if it no longer is.
class Tracee {
 public:
  explicit Tracee(pid_t id) : id_(id) {}

  pid_t id() const { return id_; }
  Registers registers() const;
  void set_registers(const Registers& registers) const;
  u64 event_message() const;
  siginfo_t signal() const;
  // Empty where there is no memory.
  std::optional<u64> read_word(u64 address) const;
  // `what` is one of PTRACE_*.
  void request(int what, u64 address = 0, const void* data = nullptr) const;
  // For a request that may fail. It never throws.
  bool try_request(int what, u64 address = 0, const void* data = nullptr) const;

  // Makes the thread run a system call through the instruction at `instruction`, and returns the
  // result. Its signals are held back, and its registers are as before.
  i64 run_syscall(u64 instruction, u64 number, const CallArguments& arguments) const;
  struct Detour {
    u64 instruction;
    u64 stack_pointer;
    bool is_at_entry;  // of a system call, whose place the other takes
    Registers afterwards;
  };
  i64 run_syscall(const Detour& detour, u64 number, const CallArguments& arguments) const;

 private:
  pid_t id_;
};

}  // namespace bt::record
