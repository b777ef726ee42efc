#include "record/x86/exact_trace/shared_region.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <functional>

#include "base/byte_reader.h"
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

// seccomp(2) describes what a filter reads and returns, and linux/filter.h its instructions.
namespace {

constexpr u32 kAddressOffset = offsetof(seccomp_data, instruction_pointer);

u32 calculate(u16 operation, u32 a, u32 b) {
  switch (operation) {
    case BPF_ADD:
      return a + b;
    case BPF_SUB:
      return a - b;
    case BPF_MUL:
      return a * b;
    case BPF_DIV:
      return b ? a / b : 0;
    case BPF_AND:
      return a & b;
    case BPF_OR:
      return a | b;
    case BPF_XOR:
      return a ^ b;
    case BPF_LSH:
      return a << (b & 31);
    case BPF_RSH:
      return a >> (b & 31);
    default:
      return -a;
  }
}

bool compare(u16 test, u32 a, u32 b) {
  return test == BPF_JEQ ? a == b : test == BPF_JGT ? a > b : test == BPF_JGE ? a >= b : a & b;
}

// The filter's action. It is the worst if that depends on more than the first `known` bytes.
u32 run(std::span<const sock_filter> filter, const seccomp_data& call, size_t known) {
  u32 a = 0;
  u32 x = 0;
  u32 memory[BPF_MEMWORDS] = {};
  for (size_t next = 0; next < filter.size();) {
    const auto [code, if_true, if_false, k] = filter[next++];
    const u32 operand = BPF_SRC(code) == BPF_X ? x : k;
    u32& cell = memory[k % BPF_MEMWORDS];
    switch (BPF_CLASS(code)) {
      case BPF_LD:
      case BPF_LDX: {
        u32& loaded = BPF_CLASS(code) == BPF_LD ? a : x;
        const u16 mode = BPF_MODE(code);
        if (mode == BPF_ABS && k > known - 4) return SECCOMP_RET_KILL_PROCESS;
        loaded = mode == BPF_ABS   ? load<u32>(reinterpret_cast<const u8*>(&call) + k)
                 : mode == BPF_MEM ? cell
                 : mode == BPF_LEN ? u32{sizeof call}
                                   : k;
        break;
      }
      case BPF_ST:
      case BPF_STX:
        cell = BPF_CLASS(code) == BPF_ST ? a : x;
        break;
      case BPF_ALU:
        a = calculate(BPF_OP(code), a, operand);
        break;
      case BPF_JMP:
        next += BPF_OP(code) == BPF_JA ? k : compare(BPF_OP(code), a, operand) ? if_true : if_false;
        break;
      case BPF_RET:
        return (BPF_RVAL(code) == BPF_A ? a : k) & SECCOMP_RET_ACTION_FULL;
      default:
        BPF_MISCOP(code) == BPF_TAX ? x = a : a = x;
    }
  }
  return SECCOMP_RET_KILL_PROCESS;
}

bool lets_through(u32 action) { return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG; }

// Translated code makes the program's own calls from other addresses.
bool reads_address(const sock_filter& instruction) {
  return instruction.code == (BPF_LD | BPF_W | BPF_ABS) && instruction.k - kAddressOffset < 8;
}

// Empty if the kernel would refuse it for its place or size.
std::vector<sock_filter> read_filter(const Tracee& thread, u64 program) {
  const u16 length = thread.read_word(program).value_or(0);
  const u64 start = thread.read_word(program + offsetof(sock_fprog, filter)).value_or(0);
  std::vector<sock_filter> filter;
  for (u64 i = 0; i < length; ++i) {
    const auto word = thread.read_word(start + i * sizeof(sock_filter));
    if (!word || length > BPF_MAXINSNS) return {};
    filter.push_back(std::bit_cast<sock_filter>(*word));
  }
  return filter;
}

}  // namespace

bool SeccompFilters::add(const Tracee& thread, const Registers& entry) {
  const CallArguments arguments = call_arguments(entry);
  const bool by_prctl = entry.orig_rax == SYS_prctl && arguments[0] == PR_SET_SECCOMP;
  if (!by_prctl && entry.orig_rax != SYS_seccomp) return true;
  const auto mode = static_cast<u32>(arguments[by_prctl]);
  // With flags, a request for the strict mode only asks whether the call exists.
  if (by_prctl ? mode == SECCOMP_MODE_STRICT : mode == SECCOMP_SET_MODE_STRICT && !arguments[1])
    return false;
  if (mode != (by_prctl ? SECCOMP_MODE_FILTER : SECCOMP_SET_MODE_FILTER)) return true;
  std::vector<sock_filter> filter = read_filter(thread, arguments[2]);
  if (filter.empty()) return true;
  const u32 action = run(filter, {kTrapCall, AUDIT_ARCH_X86_64}, kAddressOffset);
  const bool is_bearable = (lets_through(action) || action == SECCOMP_RET_ERRNO) &&
                           std::ranges::none_of(filter, reads_address);
  filters_.push_back(std::move(filter));
  return is_bearable;
}

bool SeccompFilters::allow(u64 number, const CallArguments& arguments) const {
  seccomp_data call{static_cast<int>(number), AUDIT_ARCH_X86_64};
  std::ranges::copy(arguments, call.args);
  return std::ranges::all_of(
      filters_, [&](const auto& filter) { return lets_through(run(filter, call, sizeof call)); });
}

}  // namespace bt::record::exact_trace
