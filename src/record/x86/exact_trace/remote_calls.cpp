#include "record/x86/exact_trace/remote_calls.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"
#include "record/session/output/hit_objects.h"
#include "record/session/target/procfs.h"

namespace bt::record::exact_trace {
namespace {

using namespace std::string_view_literals;

constexpr u64 kRedZone = 128;
constexpr u64 kTrapFlag = 0x100;
constexpr i64 kRestartWithBlock = -516;  // the kernel's ERESTART_RESTARTBLOCK

// It changes no flags.
constexpr std::string_view kDetourCode =
    "\x0f\x05"                          // syscall
    "\x6a\x0e\x58\x6a\x02\x5f"          // rax = SYS_rt_sigprocmask; rdi = SIG_SETMASK
    "\x48\x89\xe6\x6a\x00\x5a"          // rsi = rsp; rdx = 0
    "\x6a\x08\x41\x5a\x0f\x05\x58"      // r10 = 8; syscall; drop the mask
    "\x58\x5f\x5e\x5a\x41\x5a\x41\x58"  // pop rax, rdi, rsi, rdx, r10, r8,
    "\x41\x59\x59\x41\x5b"              // r9, rcx, r11
    "\xc2\x80\x00"sv;                   // return, past the red zone

// Other threads may run meanwhile. The vDSO ends in section headers or padding, which none uses.
u64 place_for_code(const Tracee& thread, u64 instruction) {
  const std::vector<perfdata::MappingToWrite> mappings = mappings_of(thread.id());
  for (const perfdata::MappingToWrite& mapping : mappings)
    if (mapping.path == kVdsoName) return mapping.start + mapping.size - kDetourCode.size();
  if (TaskStatus(thread.id()).number("Threads") > 1) fail("it has several threads, and no vDSO");
  return instruction & -kPageSize;
}

}  // namespace

RemoteCalls::BorrowedBytes::BorrowedBytes(int memory, u64 address, std::string_view content)
    : memory_(memory), address_(static_cast<off_t>(address)), saved_(content) {
  const auto size = static_cast<ssize_t>(content.size());
  if (pread(memory, saved_.data(), size, address_) != size ||
      pwrite(memory, content.data(), size, address_) != size)
    fail_errno("writing to its memory");
}

RemoteCalls::BorrowedBytes::~BorrowedBytes() {
  std::ignore = pwrite(memory_, saved_.data(), saved_.size(), address_);
}

RemoteCalls::RemoteCalls(const Tracee& thread, int memory, const SeccompFilters& filters,
                         bool is_at_entry, std::string_view purpose)
    : thread_(thread), filters_(filters), purpose_(purpose) {
  const Registers now = thread.registers();
  if (now.eflags & kTrapFlag) fail("it single-steps itself with the trap flag");
  Registers own = now;
  if (is_at_entry || will_restart(now)) {
    own.rip -= kCallInstructionSize;
    own.rax = static_cast<i64>(now.rax) == kRestartWithBlock ? SYS_restart_syscall : now.orig_rax;
    own.orig_rax = -1;
  }
  u64 mask = 0;
  thread.request(PTRACE_GETSIGMASK, sizeof mask, &mask);
  const u64 frame[] = {mask,   own.rax, own.rdi, own.rsi, own.rdx, own.r10,
                       own.r8, own.r9,  own.rcx, own.r11, own.rip};
  // Only the kernel knows whether a signal is about to end a call that would restart.
  detour_ = {place_for_code(thread, now.rip), now.rsp - kRedZone - sizeof frame, is_at_entry,
             is_at_entry ? own : now};
  std::string stack = "backtrail";
  stack.resize(kNameSize);
  stack.append(reinterpret_cast<const char*>(frame), sizeof frame);
  code_.emplace(memory, detour_.instruction, kDetourCode);
  stack_.emplace(memory, own_name(), stack);
}

i64 RemoteCalls::operator()(u64 number, const CallArguments& arguments) {
  if (!filters_.allow(number, arguments)) fail("its seccomp filter forbids {}", purpose_);
  const i64 result = thread_.run_syscall(detour_, number, arguments);
  detour_.is_at_entry = false;
  if (result < 0) errno = static_cast<int>(-result);
  return std::max<i64>(result, -1);
}

}  // namespace bt::record::exact_trace
