#include "record/translate/memory_locking.h"

#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "record/target/procfs.h"

namespace bt::record::translate {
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
                       const AddressSpace& space) {
  const u64 how = flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0;
  for (const perfdata::MappingToWrite& mapping : mappings_of(thread.id()))
    if (!space.overlaps_region(mapping.start, mapping.size))
      thread.run_syscall(instruction, SYS_mlock2, {mapping.start, mapping.size, how});
}

}  // namespace bt::record::translate
