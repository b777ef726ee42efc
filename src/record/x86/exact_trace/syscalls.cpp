#include "record/x86/exact_trace/syscalls.h"

#include <asm/prctl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "record/session/target/procfs.h"

namespace bt::record::exact_trace {
namespace {

// mlock(2), "Limits and permissions".
bool may_lock_all(pid_t thread) {
  const TaskStatus status(thread);
  rlimit limit{};
  return status.has_bit("CapEff", CAP_IPC_LOCK) ||
         (prlimit(thread, RLIMIT_MEMLOCK, nullptr, &limit) == 0 &&
          status.number("VmSize") * 1024 - kRegionSize <= limit.rlim_cur);
}

}  // namespace

const char* refusal_of_syscall(const Registers& entry, const TranslatedSpace& space) {
  constexpr const char* kRemaps = "it remaps the memory in which the translator works";
  if (clone_flags(entry, space) & CLONE_UNTRACED) return "it starts a thread that cannot be traced";
  switch (entry.orig_rax) {
    case SYS_arch_prctl:
      return entry.rdi == ARCH_SET_GS || entry.rdi == ARCH_GET_GS
                 ? "it uses the GS register, which the translator needs"
                 : nullptr;
    case SYS_ptrace:
      return "it calls ptrace, and a thread can have only one tracer";
    case SYS_mmap:
      return (entry.r10 & MAP_FIXED) && space.overlaps_region(entry.rdi, entry.rsi) ? kRemaps
                                                                                    : nullptr;
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_pkey_mprotect:
    case SYS_mremap:
      return space.overlaps_region(entry.rdi, entry.rsi) ? kRemaps : nullptr;
    default:
      return nullptr;
  }
}

u64 clone_flags(const Registers& entry, const TranslatedSpace& space) {
  u64 flags = 0;
  if (entry.orig_rax == SYS_clone) flags = entry.rdi;
  if (entry.orig_rax == SYS_vfork) flags = CLONE_VM | CLONE_VFORK;
  if (entry.orig_rax == SYS_clone3)
    space.read_memory(entry.rdi, {reinterpret_cast<u8*>(&flags), sizeof flags});
  return flags;
}

void forget_changed_code(const Registers& exit, TranslatedSpace& space) {
  const auto forget = [&](u64 start, u64 size) {
    const u64 end = (start + size + kPageSize - 1) & -kPageSize;
    if (start % kPageSize == 0 && start < end) space.cache().forget(start, end);
  };
  switch (exit.orig_rax) {
    case SYS_mmap:  // an error is no multiple of the page size
      return forget(exit.rax, exit.rsi);
    case SYS_mremap:
      forget(exit.rax, exit.rdx);
      return forget(exit.rdi, exit.rsi);
    case SYS_madvise:  // dropping private pages brings back the file's, or zeros
      if (exit.rdx != MADV_DONTNEED) return;
      [[fallthrough]];
    case SYS_munmap:  // these may do part of their work and then fail
    case SYS_mprotect:
    case SYS_pkey_mprotect:
      return forget(exit.rdi, exit.rsi);
    case SYS_shmat:  // these name no size
    case SYS_shmdt:
      return forget(0, u64{1} << 62);
    default:
      return;
  }
}

bool leave_out_current_mappings(pid_t thread, Registers& entry, const SeccompFilters& filters) {
  const auto flags = static_cast<u32>(entry.rdi);
  if (entry.orig_rax != SYS_mlockall || (flags & ~(MCL_FUTURE | MCL_ONFAULT)) != MCL_CURRENT ||
      !filters.allow(SYS_mlock2, {}) || !filters.allow(SYS_munlockall, {}) || !may_lock_all(thread))
    return false;
  entry.rdi = flags & ~MCL_CURRENT;
  if (!(flags & MCL_FUTURE)) entry.orig_rax = SYS_munlockall;  // it undoes an earlier MCL_FUTURE
  return true;
}

// mlockall too ignores the mappings that cannot be locked or filled.
void lock_own_mappings(const Tracee& thread, u64 instruction, u64 flags,
                       const TranslatedSpace& space) {
  const u64 how = flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0;
  for (const perfdata::MappingToWrite& mapping : mappings_of(thread.id()))
    if (!space.overlaps_region(mapping.start, mapping.size))
      thread.run_syscall(instruction, SYS_mlock2, {mapping.start, mapping.size, how});
}

}  // namespace bt::record::exact_trace
