#include "record/x86/exact_trace/shared_region.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <functional>

#include "base/error.h"
#include "base/file.h"
#include "record/x86/exact_trace/layout.h"

namespace bt::record::exact_trace {
namespace {

// Away from where the kernel puts anything, so that the program's own mappings land as they would
// without it, and inside what the sanitizers leave to programs.
constexpr u64 kRegionHint = 0x7e90'0000'0000;
constexpr std::string_view kFailure = "mapping the translator's memory into it";

// Runs a system call in the program. It gives -1 and sets errno on failure.
using RemoteCall = std::function<i64(u64 number, const CallArguments&)>;

// Changes some of the program's bytes for as long as it lives.
class BorrowedBytes {
 public:
  BorrowedBytes(int memory, u64 address, std::string_view content)
      : memory_(memory), address_(static_cast<off_t>(address)), saved_(content) {
    const auto size = static_cast<ssize_t>(content.size());
    if (pread(memory, saved_.data(), size, address_) != size ||
        (saved_ != content && pwrite(memory, content.data(), size, address_) != size))
      fail_errno("writing to its memory");
    if (saved_ == content) saved_.clear();
  }
  ~BorrowedBytes() { std::ignore = pwrite(memory_, saved_.data(), saved_.size(), address_); }

 private:
  int memory_;
  off_t address_;
  std::string saved_;
};

// False if the program has no file descriptor to spare, or `ulimit -f` forbids so large a file.
bool share_file(pid_t process, u64 name, const RemoteCall& run, SharedRegion& region) {
  const i64 created = run(SYS_memfd_create, {name, MFD_CLOEXEC});
  if (created < 0) return false;
  const auto remote_fd = static_cast<u64>(created);
  const FileDescriptor fd(
      open(fmt::format("/proc/{}/fd/{}", process, remote_fd).c_str(), O_RDWR | O_CLOEXEC));
  const i64 mapped = fd && ftruncate(fd.get(), kRegionSize) == 0
                         ? run(SYS_mmap, {kRegionHint, kRegionSize, PROT_READ | PROT_WRITE,
                                          MAP_SHARED | MAP_NORESERVE, remote_fd, 0})
                         : -1;
  run(SYS_close, {remote_fd});
  if (mapped < 0) return false;
  region.remote = mapped;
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
void share_segment(pid_t process, const RemoteCall& run, SharedRegion& region) {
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
  constexpr u64 kBelowRedZone = 256;
  constexpr std::string_view kSyscall = "\x0f\x05";
  constexpr std::string_view kName("backtrail", sizeof "backtrail");
  const Registers registers = process.registers();
  // A new process has just left a system call; a new program has no such instruction at hand.
  const bool after_exec = registers.orig_rax == SYS_execve || registers.orig_rax == SYS_execveat;
  const u64 instruction = after_exec ? registers.rip : registers.rip - kSyscall.size();
  const BorrowedBytes code(memory, instruction, kSyscall);
  const BorrowedBytes name(memory, registers.rsp - kBelowRedZone, kName);
  const RemoteCall run = [&](u64 number, const CallArguments& arguments) {
    if (!filters.allow(number, arguments)) fail("its seccomp filter forbids {}", kFailure);
    const i64 result = process.run_syscall(instruction, number, arguments);
    if (result < 0) errno = static_cast<int>(-result);
    return std::max<i64>(result, -1);
  };

  if (!share_file(process.id(), registers.rsp - kBelowRedZone, run, *this))
    share_segment(process.id(), run, *this);
  try {
    if (run(SYS_madvise, {remote, kRegionSize, MADV_DONTFORK}) < 0 ||
        run(SYS_madvise, {remote, kRegionSize, MADV_DONTDUMP}) < 0 ||
        run(SYS_mprotect, {remote, kSlotsOffset, PROT_READ | PROT_EXEC}) < 0)
      fail_errno(kFailure);
  } catch (...) {
    munmap(local, kRegionSize);
    throw;
  }
}

SharedRegion::~SharedRegion() { munmap(local, kRegionSize); }

}  // namespace bt::record::exact_trace
