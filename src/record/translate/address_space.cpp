#include "record/translate/address_space.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "base/byte_reader.h"
#include "base/error.h"

namespace bt::record::translate {
namespace {

// Away from where the kernel puts anything, so that the program's own mappings land as they would
// without it, and inside what the sanitizers leave to programs.
constexpr u64 kRegionHint = 0x7e90'0000'0000;

FileDescriptor open_memory(u32 pid) {
  FileDescriptor fd(open(fmt::format("/proc/{}/mem", pid).c_str(), O_RDWR | O_CLOEXEC));
  if (!fd) fail_errno("opening its memory");
  return fd;
}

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

bool is_canonical(u64 address) { return (address + (u64{1} << 47)) >> 48 == 0; }

}  // namespace

AddressSpace::Region AddressSpace::share_region(u32 pid, int memory) {
  constexpr u64 kBelowRedZone = 256;
  constexpr std::string_view kSyscall = "\x0f\x05";
  constexpr std::string_view kName("backtrail", sizeof "backtrail");
  const Tracee tracee(pid);
  const Registers registers = tracee.registers();
  // A new process has just left a system call; a new program has no such instruction at hand.
  const bool after_exec = registers.orig_rax == SYS_execve || registers.orig_rax == SYS_execveat;
  const u64 instruction = after_exec ? registers.rip : registers.rip - kSyscall.size();
  const BorrowedBytes code(memory, instruction, kSyscall);
  const BorrowedBytes name(memory, registers.rsp - kBelowRedZone, kName);
  const auto run = [&](u64 number, std::initializer_list<u64> arguments) {
    return tracee.run_syscall(instruction, number, arguments);
  };
  const auto checked = [](i64 result) {
    errno = static_cast<int>(-result);
    if (result < 0) fail_errno("mapping the translator's memory into it");
    return static_cast<u64>(result);
  };

  const u64 remote_fd = checked(run(SYS_memfd_create, {registers.rsp - kBelowRedZone, MFD_CLOEXEC}));
  const FileDescriptor fd(
      open(fmt::format("/proc/{}/fd/{}", pid, remote_fd).c_str(), O_RDWR | O_CLOEXEC));
  const i64 mapped = fd && ftruncate(fd.get(), kRegionSize) == 0
                         ? run(SYS_mmap, {kRegionHint, kRegionSize, PROT_READ | PROT_WRITE,
                                          MAP_SHARED | MAP_NORESERVE, remote_fd, 0})
                         : -errno;
  run(SYS_close, {remote_fd});
  Region region{.remote = checked(mapped)};
  checked(run(SYS_madvise, {region.remote, kRegionSize, MADV_DONTFORK}));
  checked(run(SYS_madvise, {region.remote, kRegionSize, MADV_DONTDUMP}));
  checked(run(SYS_mprotect, {region.remote, kThreadsOffset, PROT_READ | PROT_EXEC}));
  void* local = mmap(nullptr, kRegionSize, PROT_READ | PROT_WRITE, MAP_SHARED, fd.get(), 0);
  if (local == MAP_FAILED) fail_errno("mapping the translator's memory");
  region.local = static_cast<u8*>(local);
  return region;
}

AddressSpace::AddressSpace(u32 pid, TraceFile& file, const FunctionFinder& finder)
    : memory_(open_memory(pid)),
      region_(share_region(pid, memory_.get())),
      logs_stack_pointer_(finder != nullptr),
      code_(pid, memory_.get(), region_.remote, file, finder),
      cache_(region_.local, code_, logs_stack_pointer_) {}

AddressSpace::~AddressSpace() { munmap(region_.local, kRegionSize); }

bool AddressSpace::read_memory(u64 address, std::span<u8> into) const {
  return pread(memory_.get(), into.data(), into.size(), static_cast<off_t>(address)) ==
         std::ssize(into);
}

u32 AddressSpace::add_thread() {
  if (free_slots_.empty()) {
    if (slots_ == kMostThreads) fail("it has more than {} threads", kMostThreads);
    free_slots_.push_back(slots_++);
  }
  const u32 slot = free_slots_.back();
  free_slots_.pop_back();
  state(slot).cursor = -i64{kLogSize};
  return slot;
}

// False if the processor would have refused the branch.
inline bool AddressSpace::take_indirect(const Exit& exit, u64 target, u64 stack_pointer,
                                        ThreadTrace& trace) const {
  Step step = exit.step;
  step.to = target;
  if (!is_canonical(target)) [[unlikely]] {
    trace.add({.to = step.from, .not_taken = step.not_taken});
    return false;
  }
  logs_stack_pointer_ ? trace.add_indirect(step, stack_pointer) : trace.add(step);
  return true;
}

AddressSpace::Recovery AddressSpace::drain(u32 slot, ThreadTrace& trace) {
  constexpr const char* kDamaged = "it has overwritten the translator's memory";
  constexpr i64 kLongestRecord = 20;
  ThreadState& thread = state(slot);
  const i64 cursor = std::exchange(thread.cursor, -i64{kLogSize});
  if (cursor < -i64{kLogSize} || cursor > kLongestRecord) fail(kDamaged);
  const u8* next = reinterpret_cast<const u8*>(&thread) - kLogSize;
  const u8* const end = reinterpret_cast<const u8*>(&thread) + cursor;
  if (next == end) return {};

  const std::span<const Exit> exits = cache_.exits();
  const size_t indirect_size = logs_stack_pointer_ ? kLongestRecord : 12;
  u32 index = 0;
  bool possible = true;
  while (next < end) {
    index = load<u32>(next);
    if (index >= exits.size()) fail(kDamaged);
    const Exit& exit = exits[index];
    trace.need_code(exit.code_time);
    if (is_indirect(exit.step.kind)) {
      possible = take_indirect(exit, load<u64>(next + 4), load<u64>(next + 12), trace);
      next += indirect_size;
    } else if (exit.purpose == Exit::Purpose::kEnterFunction) [[unlikely]] {
      trace.enter_function(load<u64>(next + 12));
      next += kLongestRecord;
    } else {
      trace.add(exit.step);
      next += 4;
    }
  }
  return {.exit = index, .must_fault = !possible};
}

AddressSpace::Recovery AddressSpace::recover(u32 slot, Registers& registers, ThreadTrace& trace) {
  using enum Point::Phase;
  Recovery recovery = drain(slot, trace);
  const auto [point, fragment, address] = cache_.locate(registers.rip - region_.remote);
  if (point.phase == kTaking) {
    const Exit& exit = cache_.exits()[point.value];
    trace.need_code(exit.code_time);
    recovery.exit = point.value;
    if (is_indirect(exit.step.kind))
      recovery.must_fault = !take_indirect(exit, registers.rax, registers.rsp, trace);
    else
      trace.add(exit.step);
  } else if (point.phase != kTaken) {
    recovery = {.after_break = point.phase == kAfterBreak};
    if (trace.running()) {
      trace.need_code(fragment->code_time);
      trace.add({.to = address, .not_taken = point.not_taken});
    }
  }
  registers.rip = point.phase == kTaking || point.phase == kTaken ? trace.position() : address;
  for (u8 reg = 0; reg < kRegisterCount; ++reg)
    if (point.spilled >> reg & 1) register_of(registers, reg) = state(slot).spilled[reg];

  if (recovery.exit) {
    const Exit& exit = cache_.exits()[*recovery.exit];
    if (recovery.must_fault) registers.rsp -= exit.stack_change;
    if (exit.purpose == Exit::Purpose::kCodeChanged) cache_.kill_fragment_of(*recovery.exit);
  }
  return recovery;
}

}  // namespace bt::record::translate
