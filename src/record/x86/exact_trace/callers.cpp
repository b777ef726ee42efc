#include "record/x86/exact_trace/callers.h"

#include "formats/perfdata/thread_notes.h"
#include "record/session/target/procfs.h"

namespace bt::record::exact_trace {
namespace {

constexpr size_t kMostCallers = 1 << 20;
// After an overflow, the stack pointer lies below the stack.
constexpr u64 kLongestWayToStack = 1 << 20;

}  // namespace

std::vector<u64> CallerFinder::callers(const Tracee& thread, const Registers& registers) {
  LiveProcess process;
  u64 stack_start = 0;
  u64 stack_end = 0;
  for (const perfdata::MappingToWrite& mapping : mappings_of(thread.id())) {
    const u64 end = mapping.start + mapping.size;
    process.ranges[mapping.start] = {end, std::make_shared<MappedSource>(MappedSource{mapping})};
    if (stack_end || end <= registers.rsp || !mapping.protection) continue;
    stack_start = std::max<u64>(mapping.start, registers.rsp);
    stack_end = end;
  }
  const u64 below = stack_start - registers.rsp;
  if (!stack_end || below > kLongestWayToStack) return {};

  // In the order of asm/perf_regs.h.
  const Registers& r = registers;
  const u64 values[] = {r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp, r.rsp, r.rip,
                        r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15};
  perfdata::Sample sample;
  sample.pid = thread.id();
  sample.user_registers = {perfdata::Registers::kAbi64,
                           0xff01ff,
                           {reinterpret_cast<const u8*>(values), std::size(values), false}};
  std::vector<u64> chain;
  for (const u64 most : {u64{64} << 10, u64{64} << 20}) {
    std::vector<u8> stack(below + std::min(most, stack_end - stack_start));
    const Bytes read = read_memory(thread.id(), stack_start, std::span(stack).subspan(below));
    sample.user_stack = Bytes(stack).first(below + read.size());
    sample.user_stack_filled = read.size() == most;
    chain.clear();
    unwinder_.append_chain(sample, process, chain, kMostCallers);
    if (chain.empty() || chain.back() != unwind::mark_of(unwind::StackEnd::kCopyRanOut)) break;
  }

  std::vector<u64> callers;
  for (size_t i = 2; i < chain.size(); ++i) {
    if (chain[i] >> 63) continue;
    const bool is_return_address = chain[i - 1] != perfdata::context::kUser;
    callers.push_back(chain[i] | (is_return_address ? 0 : perfdata::ThreadNotes::kNoReturnAddress));
  }
  return callers;
}

}  // namespace bt::record::exact_trace
