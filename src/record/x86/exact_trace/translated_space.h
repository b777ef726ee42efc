#pragma once

#include <optional>

#include "record/x86/exact_trace/callers.h"
#include "record/x86/exact_trace/code_cache.h"
#include "record/x86/exact_trace/follower.h"
#include "record/x86/exact_trace/shared_region.h"

namespace bt::record::exact_trace {

// One traced address space: the region that it shares with the recorder, and the way between a
// thread's registers in translated code and the registers that the program believes it has.
class TranslatedSpace {
 public:
  // What a thread was doing when it stopped.
  struct Recovery {
    std::optional<u32> exit;   // that it has just taken
    bool after_break = false;  // a breakpoint instruction brought it into the kernel
    bool must_fault = false;   // its next instruction branches to an address that cannot exist
  };

  // `process` is any thread of `pid`, stopped outside a system call.
  TranslatedSpace(const Tracee& process, u32 pid, const SeccompFilters& filters, TraceFile& file,
                  const TraceOptions& options);

  GuestCode& code() { return code_; }
  CodeCache& cache() { return cache_; }
  CallerFinder& caller_finder() { return caller_finder_; }
  bool read_memory(u64 address, std::span<u8> into) const;

  u32 add_thread();
  void remove_thread(u32 slot) {
    free_slots_.push_back(slot);
    --threads_;
  }
  u32 threads() const { return threads_; }
  u64 gs_base(u32 slot) const { return region_.remote + state_offset(slot); }
  void withdraw(const Tracee& thread, const SeccompFilters& filters, bool is_at_entry) {
    region_.withdraw(thread, memory_.get(), filters, is_at_entry);
  }

  bool is_translated(u64 address) const { return address - region_.remote < kCodeSize; }
  bool is_trap(u64 address) const { return address == region_.remote + cache_.stubs().after_trap; }
  bool overlaps_region(u64 start, u64 size) const {
    return start < region_.remote + kRegionSize && start + size > region_.remote;
  }
  // Turns the program's registers into those that run the fragment.
  void aim_at(const Fragment& fragment, u32 slot, Registers& registers);
  // If calls are timed: for how long the thread has run since then. It gives each time once.
  u64 take_running_ticks(u32 slot);

  // Moves the thread's log into `trace`, and makes `registers` the program's.
  Recovery recover(u32 slot, Registers& registers, Follower& trace);
  // For a thread that has trapped only because its log is full: lets it go on in a spare slot while
  // the log is encoded. Otherwise false, with nothing done.
  bool swap_full_log(u32& slot, Registers registers, const Tracee& tracee, Follower& trace);
  // Only the log, of a thread that has been killed or is entering a system call.
  Recovery drain(u32 slot, Follower& trace);

 private:
  static u32 state_offset(u32 slot) { return kSlotsOffset + slot * kSlotSize + sizeof(Log); }
  const Log& log(u32 slot) const {
    return *reinterpret_cast<const Log*>(region_.local + state_offset(slot) - sizeof(Log));
  }
  ThreadState& state(u32 slot) {
    return *reinterpret_cast<ThreadState*>(region_.local + state_offset(slot));
  }
  u32 take_slot();
  u64 target_of(const Log& log, size_t record) const;
  void restore_spilled(u32 slot, u16 spilled, Registers& registers);
  bool take_indirect(const Exit& exit, u64 target, u64 stack_pointer, Follower& trace) const;

  FileDescriptor memory_;
  SharedRegion region_;
  bool logs_stack_pointer_;
  bool is_timed_;
  GuestCode code_;
  CodeCache cache_;
  CallerFinder caller_finder_;
  u32 threads_ = 0;
  u32 slots_ = 0;
  std::vector<u32> free_slots_;
};

}  // namespace bt::record::exact_trace
