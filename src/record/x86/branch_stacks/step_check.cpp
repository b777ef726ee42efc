#include "record/x86/branch_stacks/step_check.h"

#include "record/x86/branch_stacks/stopped_thread.h"

namespace bt::record {
namespace {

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
