#include "record/x86/exact_trace/shared_region.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"
#include "base/file.h"
#include "record/session/target/procfs.h"
#include "record/x86/exact_trace/layout.h"
#include "record/x86/exact_trace/remote_calls.h"

namespace bt::record::exact_trace {
namespace {

// Away from where the kernel puts anything, so that the program's own mappings land as they would
// without it, and inside what the sanitizers leave to programs.
constexpr u64 kRegionHint = 0x7e90'0000'0000;
constexpr std::string_view kFailure = "mapping the translator's memory into it";

// False if the program has no file descriptor to spare, or `ulimit -f` forbids so large a file.
bool share_file(pid_t process, RemoteCalls& run, SharedRegion& region) {
  const i64 created = run(SYS_memfd_create, {run.own_name(), MFD_CLOEXEC});
  if (created < 0) return false;
  const auto remote_fd = static_cast<u64>(created);
  const FileDescriptor fd(
      open(fmt::format("/proc/{}/fd/{}", process, remote_fd).c_str(), O_RDWR | O_CLOEXEC));
  // After mlockall, the kernel would fill all that it may read.
  const bool locks = TaskStatus(process).number("VmLck");
  const u64 protection = locks ? PROT_NONE : PROT_READ | PROT_WRITE;
  const i64 mapped = fd && ftruncate(fd.get(), kRegionSize) == 0
                         ? run(SYS_mmap, {kRegionHint, kRegionSize, protection,
                                          MAP_SHARED | MAP_NORESERVE, remote_fd, 0})
                         : -1;
  run(SYS_close, {remote_fd});
  if (mapped < 0) return false;
  region.remote = mapped;
  if (locks && (run(SYS_munlock, {region.remote, kRegionSize}) < 0 ||
                run(SYS_mprotect, {region.remote, kRegionSize, PROT_READ | PROT_WRITE}) < 0))
    fail_errno(kFailure);
  void* local = mmap(nullptr, kRegionSize, PROT_READ | PROT_WRITE, MAP_SHARED, fd.get(), 0);
  if (local == MAP_FAILED) fail_errno(kFailure);
  region.local = static_cast<u8*>(local);
  return true;
}

bool has_our_segments(pid_t process) {
  struct stat ours {};
  struct stat theirs {};
  return stat("/proc/self/ns/ipc", &ours) == 0 &&
         stat(fmt::format("/proc/{}/ns/ipc", process).c_str(), &theirs) == 0 &&
         ours.st_ino == theirs.st_ino;
}

// System V's memory needs neither, but the same user and IPC namespace. shmctl(2): on Linux, a
// segment that is marked for removal can still be attached.
void share_segment(pid_t process, RemoteCalls& run, SharedRegion& region) {
  if (!has_our_segments(process))
    fail("{}: that takes a free file descriptor, and a `ulimit -f` of {} MB or more", kFailure,
         (kRegionSize >> 20) + 1);
  const int segment = shmget(IPC_PRIVATE, kRegionSize, SHM_NORESERVE | 0600);
  if (segment < 0) fail_errno(kFailure);
  void* local = shmat(segment, nullptr, 0);
  shmctl(segment, IPC_RMID, nullptr);
  if (local == MAP_FAILED) fail_errno(kFailure);
  i64 mapped = run(SYS_shmat, {static_cast<u64>(segment), kRegionHint});
  if (mapped < 0) mapped = run(SYS_shmat, {static_cast<u64>(segment)});
  if (mapped < 0) {
    shmdt(local);
    fail_errno(kFailure);
  }
  region.local = static_cast<u8*>(local);
  region.remote = mapped;
}

}  // namespace

SharedRegion::SharedRegion(const Tracee& process, int memory, const SeccompFilters& filters) {
  RemoteCalls run(process, memory, filters, false, kFailure);
  try {
    if (!share_file(process.id(), run, *this)) share_segment(process.id(), run, *this);
    if (run(SYS_madvise, {remote, kRegionSize, MADV_DONTFORK}) < 0 ||
        run(SYS_madvise, {remote, kRegionSize, MADV_DONTDUMP}) < 0 ||
        run(SYS_mprotect, {remote, kSlotsOffset, PROT_READ | PROT_EXEC}) < 0)
      fail_errno(kFailure);
  } catch (...) {
    if (local) munmap(local, kRegionSize);
    if (remote && filters.allow(SYS_munmap, {remote, kRegionSize}))
      run(SYS_munmap, {remote, kRegionSize});
    throw;
  }
}

void SharedRegion::withdraw(const Tracee& thread, int memory, const SeccompFilters& filters,
                            bool is_at_entry) {
  if (std::exchange(is_withdrawn_, true)) return;
  RemoteCalls run(thread, memory, filters, is_at_entry, "unmapping the translator's memory");
  run(SYS_munmap, {remote, kRegionSize});
}

SharedRegion::~SharedRegion() { munmap(local, kRegionSize); }

}  // namespace bt::record::exact_trace
