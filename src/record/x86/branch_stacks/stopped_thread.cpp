#include "record/x86/branch_stacks/stopped_thread.h"

#include <elf.h>
#include <sys/uio.h>

namespace bt::record {
namespace {

// Of linux/ptrace.h, since Linux 5.13.
constexpr int kGetRseqConfiguration = 0x420f;
struct RseqConfiguration {
  u64 address = 0;
  u32 size = 0;
  u32 unused[3] = {};
};

// The kernel restarts a restartable sequence that a signal has interrupted. See linux/rseq.h.
bool is_in_restartable_sequence(const RseqConfiguration& area, const ProcessMemory& memory,
                                u64 ip) {
  const auto word = [&](u64 address) {
    std::array<u8, 8> bytes{};
    return memory.read_private(address, bytes) ? load<u64>(bytes.data()) : 0;
  };
  const u64 sequence = area.size ? word(area.address + 8) : 0;
  return sequence && ip - word(sequence + 8) < word(sequence + 16);
}

using isa::Transfer;

std::optional<isa::Instruction> instruction_at(const Tracee& thread, u64 ip) {
  u64 words[3] = {};
  const u64 start = ip / 8 * 8;
  for (size_t i = 0; i < std::size(words); ++i)
    words[i] = thread.read_word(start + 8 * i).value_or(0);
  return isa::decode(Bytes(reinterpret_cast<const u8*>(words), sizeof words).subspan(ip % 8), ip);
}

bool are_equal(const CpuRegisters& a, const CpuRegisters& b) {
  return a.general == b.general && a.ip == b.ip &&
         !((a.flags ^ b.flags) & (cpu_flag::kArithmetic | cpu_flag::kDirection));
}

}  // namespace

CpuRegisters cpu_registers(const Registers& r) {
  return {{r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi, r.r8, r.r9, r.r10, r.r11, r.r12,
           r.r13, r.r14, r.r15},
          r.eflags,
          r.rip,
          r.fs_base,
          r.gs_base};
}

bool read_vectors(const Tracee& thread, VectorState& state) {
  iovec area{state.bytes.data(), state.bytes.size()};
  return thread.try_request(PTRACE_GETREGSET, NT_X86_XSTATE, &area);
}

std::optional<CpuRegisters> prepare_look_ahead(const Tracee& thread, const ProcessMemory& memory,
                                               MemoryCopy& copy) {
  const Registers registers = thread.registers();
  // A system call may be restarted, and under these flags plain instructions trap.
  if (!is_64_bit(registers) || is_at_call(registers) ||
      registers.eflags & (cpu_flag::kTrap | cpu_flag::kAlignmentCheck))
    return std::nullopt;
  RseqConfiguration rseq;
  thread.try_request(kGetRseqConfiguration, sizeof rseq, &rseq);
  if (is_in_restartable_sequence(rseq, memory, registers.rip)) return std::nullopt;
  copy.forbid(rseq.address, rseq.size);
  return cpu_registers(registers);
}

Verdict check_by_stepping(const Tracee& thread, const Path& path,
                          const std::function<bool()>& step) {
  CpuRegisters registers = cpu_registers(thread.registers());
  std::vector<TakenBranch> taken;
  for (size_t done = 0; done < path.instructions; ++done) {
    const u64 from = registers.ip;
    const auto instruction = instruction_at(thread, from);
    // No path holds a system call, and stepping into one could take any time.
    if (!instruction || instruction->transfer >= Transfer::kSyscall) return Verdict::kRefuted;
    do {  // a string instruction stops after each repetition
      if (!step()) return Verdict::kInterrupted;
      registers = cpu_registers(thread.registers());
    } while (registers.ip == from && instruction->transfer == Transfer::kNone);
    const bool may_fall_through =
        instruction->transfer == Transfer::kNone || instruction->transfer == Transfer::kConditional;
    if (!may_fall_through || registers.ip != from + instruction->length)
      taken.push_back({from, registers.ip, instruction->transfer, instruction->length});
  }
  return taken == path.branches && are_equal(registers, path.registers) ? Verdict::kConfirmed
                                                                        : Verdict::kRefuted;
}

}  // namespace bt::record
