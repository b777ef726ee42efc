#include "record/stacks/step_check.h"

#include "record/stacks/stopped_thread.h"

namespace bt::record {
namespace {

using machine::Transfer;

std::optional<machine::Instruction> instruction_at(pid_t thread, u64 ip) {
  u64 words[3] = {};
  const u64 start = ip / 8 * 8;
  for (size_t i = 0; i < std::size(words); ++i)
    words[i] = read_thread_word(thread, start + 8 * i).value_or(0);
  return machine::decode(Bytes(reinterpret_cast<const u8*>(words), sizeof words).subspan(ip % 8),
                         ip);
}

bool are_equal(const CpuRegisters& a, const CpuRegisters& b) {
  return a.general == b.general && a.ip == b.ip &&
         !((a.flags ^ b.flags) & (cpu_flag::kArithmetic | cpu_flag::kDirection));
}

}  // namespace

Verdict check_by_stepping(const SampledThread& thread, const Path& path,
                          BranchSelection selection) {
  std::optional<ThreadState> state = thread.state;
  std::vector<TakenBranch> taken;
  for (size_t done = 0; state && done < path.instructions; ++done) {
    const u64 from = state->registers.ip;
    const auto instruction = instruction_at(thread.thread, from);
    // No path holds a system call, and stepping into one could take any time.
    if (!instruction || instruction->transfer >= Transfer::kSyscall) return Verdict::kRefuted;
    do {  // a string instruction stops after each repetition
      if (!thread.step()) return Verdict::kInterrupted;
      state = read_thread_state(thread.thread);
    } while (state && state->registers.ip == from && instruction->transfer == Transfer::kNone);
    if (!state) break;
    const u64 to = state->registers.ip;
    const bool may_fall_through =
        instruction->transfer == Transfer::kNone || instruction->transfer == Transfer::kConditional;
    if (may_fall_through && to == from + instruction->length) continue;
    if (selection.includes(instruction->transfer))
      taken.push_back({from, to, instruction->transfer});
  }
  if (!state) return Verdict::kInterrupted;
  return taken == path.branches && are_equal(state->registers, path.registers) ? Verdict::kConfirmed
                                                                               : Verdict::kRefuted;
}

}  // namespace bt::record
