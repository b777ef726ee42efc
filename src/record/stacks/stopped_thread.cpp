#include "record/stacks/stopped_thread.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include <cerrno>

#include "base/byte_reader.h"

namespace bt::record {

#if defined(__x86_64__)

std::optional<ThreadState> read_thread_state(pid_t thread) {
  user_regs_struct r{};
  if (ptrace(PTRACE_GETREGS, thread, nullptr, &r) != 0) return std::nullopt;
  const CpuRegisters registers{{r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi, r.r8, r.r9,
                                r.r10, r.r11, r.r12, r.r13, r.r14, r.r15},
                               r.eflags,
                               r.rip,
                               r.fs_base,
                               r.gs_base};
  return ThreadState{registers, r.cs, r.ss, static_cast<i64>(r.orig_rax)};
}

void set_system_call_result(pid_t thread, i64 result) {
  ptrace(PTRACE_POKEUSER, thread, offsetof(user_regs_struct, rax), result);
}

#else

std::optional<ThreadState> read_thread_state(pid_t) { return std::nullopt; }
void set_system_call_result(pid_t, i64) {}

#endif

bool read_vector_state(pid_t thread, VectorState& state) {
  iovec area{state.bytes.data(), state.bytes.size()};
  return ptrace(PTRACE_GETREGSET, thread, uintptr_t{NT_X86_XSTATE}, &area) == 0;
}

RseqArea read_rseq_area(pid_t thread, const ProcessMemory& memory) {
  __ptrace_rseq_configuration configuration{};
  ptrace(PTRACE_GET_RSEQ_CONFIGURATION, thread, sizeof configuration, &configuration);
  RseqArea area{configuration.rseq_abi_pointer, configuration.rseq_abi_size};
  // The start of struct rseq in linux/rseq.h.
  if (std::array<u8, 16> start{}; area.size && memory.read_private(area.address, start)) {
    area.cpu = load<u32>(&start[4]);
    area.sequence = load<u64>(&start[8]);
  }
  return area;
}

std::optional<u64> read_thread_word(pid_t thread, u64 address) {
  errno = 0;
  const u64 word = ptrace(PTRACE_PEEKDATA, thread, address, nullptr);
  return errno ? std::nullopt : std::optional(word);
}

}  // namespace bt::record
