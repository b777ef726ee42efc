#pragma once

#include <sys/ptrace.h>
#include <sys/user.h>

#include <initializer_list>

#include "base/types.h"

namespace bt::record::translate {

using Registers = user_regs_struct;

// `number` is as instructions encode it.
unsigned long long& register_of(Registers& registers, u8 number);

// Thrown when a thread is killed while the recorder works on it. Its end is reported next.
struct ThreadKilled {};

// A thread that is stopped under ptrace.
class Tracee {
 public:
  explicit Tracee(u32 tid) : tid_(tid) {}

  Registers registers() const;
  void set_registers(const Registers& registers) const;
  u64 event_message() const;
  // Throws ThreadKilled if the thread is no longer stopped.
  void request(__ptrace_request what, u64 address = 0, const void* data = nullptr) const;
  void resume(__ptrace_request how = PTRACE_SYSCALL, int signal = 0) const {
    request(how, 0, reinterpret_cast<void*>(static_cast<intptr_t>(signal)));
  }
  // For when the recorder has work to finish even if the thread has been killed.
  void try_resume() const { ptrace(PTRACE_SYSCALL, tid_, 0, 0); }

  // Makes the thread run a system call through the instruction at `instruction`, and returns the
  // result. Its signals are held back, and its registers are as before.
  i64 run_syscall(u64 instruction, u64 number, std::initializer_list<u64> arguments) const;

 private:
  u32 tid_;
};

}  // namespace bt::record::translate
