#include "record/x86/exact_trace/translated_space.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"

namespace bt::record::exact_trace {
namespace {

FileDescriptor open_memory(u32 pid) {
  FileDescriptor fd(open(fmt::format("/proc/{}/mem", pid).c_str(), O_RDWR | O_CLOEXEC));
  if (!fd) fail_errno("opening its memory");
  return fd;
}

bool is_canonical(u64 address) { return (address + (u64{1} << 47)) >> 48 == 0; }

}  // namespace

TranslatedSpace::TranslatedSpace(const Tracee& process, u32 pid, const SeccompFilters& filters,
                                 TraceFile& file, const TraceOptions& options)
    : memory_(open_memory(process.id())),
      region_(process, memory_.get(), filters),
      logs_stack_pointer_(options.needs_stack_pointer()),
      is_timed_(options.slower_than),
      code_(pid, memory_.get(), region_.remote, file, options.finder),
      cache_(region_.local, code_, options) {}

bool TranslatedSpace::read_memory(u64 address, std::span<u8> into) const {
  return pread(memory_.get(), into.data(), into.size(), static_cast<off_t>(address)) ==
         std::ssize(into);
}

u32 TranslatedSpace::take_slot() {
  if (free_slots_.empty()) free_slots_.push_back(slots_++);
  const u32 slot = free_slots_.back();
  free_slots_.pop_back();
  state(slot).cursor = -i64{Log::kRecords};
  return slot;
}

u32 TranslatedSpace::add_thread() {
  if (threads_ == kMostThreads) fail("it has more than {} threads", kMostThreads);
  ++threads_;
  return take_slot();
}

void TranslatedSpace::aim_at(const Fragment& fragment, u32 slot, Registers& registers) {
  registers.rip = region_.remote + fragment.body;
  registers.gs_base = gs_base(slot);
  if (!is_timed_) return;
  state(slot).target = std::exchange(registers.rip, region_.remote + cache_.stubs().timed_resume);
  state(slot).resumed_at = __builtin_ia32_rdtsc();  // in case that it is stopped before it can say
  state(slot).stopped_at = 0;
}

u64 TranslatedSpace::take_running_ticks(u32 slot) {
  const u64 start = std::exchange(state(slot).resumed_at, 0);
  const u64 end = state(slot).stopped_at >> 32 ? state(slot).stopped_at : __builtin_ia32_rdtsc();
  return start && end > start ? end - start : 0;
}

// False if the processor would have refused the branch.
bool TranslatedSpace::take_indirect(const Exit& exit, u64 target, u64 stack_pointer,
                                    Follower& trace) const {
  Step step = exit.step;
  step.to = target;
  if (!is_canonical(target)) [[unlikely]] {
    trace.add(cache_.step_inside(cache_.fragments()[step.fragment], step.from, step.not_taken), 0);
    return false;
  }
  trace.add(step, stack_pointer);
  return true;
}

u64 TranslatedSpace::target_of(const Log& log, size_t record) const {
  if (log.exits[record] >= cache_.exits().size()) fail(kDamagedLog);
  const Step& step = cache_.exits()[log.exits[record]].step;
  return is_indirect(step.kind) ? log.targets[record] : step.to;
}

TranslatedSpace::Recovery TranslatedSpace::drain(u32 slot, Follower& trace) {
  const u64 records = state(slot).cursor + Log::kRecords;
  if (records > Log::kRecords) fail(kDamagedLog);
  if (records == 0) return {};
  state(slot).escape = target_of(log(slot), records - 1);
  std::atomic_signal_fence(std::memory_order_release);
  state(slot).cursor = -i64{Log::kRecords};

  const Log& taken = log(slot);
  const std::span<const Exit> exits = cache_.exits();
  Recovery recovery;
  for (size_t i = trace.add_many(cache_, taken, records, code_.time()); i < records; ++i) {
    recovery.exit = taken.exits[i];
    if (*recovery.exit >= exits.size()) fail(kDamagedLog);
    const Exit& exit = exits[*recovery.exit];
    trace.need_code(exit.code_time);
    const u64 stack_pointer = logs_stack_pointer_ ? taken.stack_pointers[i] : 0;
    if (is_indirect(exit.step.kind)) {
      recovery.must_fault = !take_indirect(exit, taken.targets[i], stack_pointer, trace);
    } else if (exit.purpose == Exit::Purpose::kEnterFunction) {
      trace.enter_function(stack_pointer);
    } else {
      trace.add(exit.step, stack_pointer);
    }
  }
  return recovery;
}

void TranslatedSpace::restore_spilled(u32 slot, u16 spilled, Registers& registers) {
  for (u8 reg = 0; reg < kRegisterCount; ++reg)
    if (spilled >> reg & 1) register_of(registers, reg) = state(slot).spilled[reg];
}

bool TranslatedSpace::swap_full_log(u32& slot, Registers registers, const Tracee& tracee,
                                    Follower& trace) {
  const u32 newest = log(slot).exits[Log::kRecords - 1];
  if (state(slot).cursor != 0 || newest >= cache_.exits().size()) return false;
  const Exit& exit = cache_.exits()[newest];
  const u64 address = target_of(log(slot), Log::kRecords - 1);
  const Fragment* fragment = cache_.find(address);
  if (!fragment || exit.purpose != Exit::Purpose::kBranch || cache_.is_stop(address)) return false;

  restore_spilled(slot, cache_.locate(cache_.stubs().after_trap).point.spilled, registers);
  const u32 spare = take_slot();
  aim_at(*fragment, spare, registers);
  tracee.set_registers(registers);
  const u32 full = std::exchange(slot, spare);
  tracee.try_request(PTRACE_SYSCALL);  // the log is to be read even if it has been killed
  drain(full, trace);
  trace.resume(address, code_.time());
  free_slots_.push_back(full);
  return true;
}

TranslatedSpace::Recovery TranslatedSpace::recover(u32 slot, Registers& registers,
                                                   Follower& trace) {
  using enum Point::Phase;
  Recovery recovery = drain(slot, trace);
  if (!is_translated(registers.rip)) return {};  // it is about to make a system call
  const auto [point, fragment, address] = cache_.locate(registers.rip - region_.remote);
  if (point.phase == kTaking) {
    const Exit& exit = cache_.exits()[point.value];
    trace.need_code(exit.code_time);
    recovery.exit = point.value;
    if (is_indirect(exit.step.kind))
      recovery.must_fault = !take_indirect(exit, registers.rax, registers.rsp, trace);
    else
      trace.add(exit.step, registers.rsp);
  } else if (point.phase != kTaken) {
    recovery = {.after_break = point.phase == kAfterBreak};
    if (trace.running()) {
      trace.need_code(fragment->code_time);
      trace.add(cache_.step_inside(*fragment, address, point.not_taken), 0);
    }
  }
  registers.rip = point.phase == kTaking || point.phase == kTaken ? trace.position() : address;
  restore_spilled(slot, point.spilled, registers);

  if (recovery.exit) {
    const Exit& exit = cache_.exits()[*recovery.exit];
    if (recovery.must_fault) registers.rsp -= exit.stack_change;
    if (exit.purpose == Exit::Purpose::kCodeChanged) cache_.kill_fragment_of(*recovery.exit);
  }
  return recovery;
}

}  // namespace bt::record::exact_trace
