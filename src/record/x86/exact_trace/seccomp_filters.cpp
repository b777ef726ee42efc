#include "record/x86/exact_trace/seccomp_filters.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "base/byte_reader.h"
#include "base/error.h"
#include "record/session/target/procfs.h"
#include "record/x86/exact_trace/layout.h"

namespace bt::record::exact_trace {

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

// The translator's own calls come from addresses that it does not expect.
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
  return filter.empty() || keep(std::move(filter));
}

bool SeccompFilters::keep(std::vector<sock_filter> filter) {
  const u32 action = run(filter, {kTrapCall, AUDIT_ARCH_X86_64}, kAddressOffset);
  const bool is_bearable = (lets_through(action) || action == SECCOMP_RET_ERRNO) &&
                           std::ranges::none_of(filter, reads_address);
  filters_.push_back(std::move(filter));
  return is_bearable;
}

// As many filters as the recorder has are taken for those of the container that both are in.
void SeccompFilters::learn_installed(const Tracee& thread) {
  const TaskStatus status(thread.id());
  const u64 count = status.number("Seccomp_filters");
  if (!status.number("Seccomp") ||
      (count && count == TaskStatus(getpid()).number("Seccomp_filters")))
    return;
  for (u64 index = 0; index < std::max<u64>(count, 1); ++index) {
    std::vector<sock_filter> filter(BPF_MAXINSNS);
    const i64 length =
        syscall(SYS_ptrace, i64{PTRACE_SECCOMP_GET_FILTER}, i64{thread.id()}, index, filter.data());
    if (length <= 0)
      fail(
          "its seccomp filter might kill it for the translator's system calls, and reading that "
          "takes CAP_SYS_ADMIN");
    filter.resize(length);
    if (!keep(std::move(filter)))
      fail("it has a seccomp filter under which translated code cannot run");
  }
}

bool SeccompFilters::allow(u64 number, const CallArguments& arguments) const {
  seccomp_data call{static_cast<int>(number), AUDIT_ARCH_X86_64};
  std::ranges::copy(arguments, call.args);
  return std::ranges::all_of(
      filters_, [&](const auto& filter) { return lets_through(run(filter, call, sizeof call)); });
}

}  // namespace bt::record::exact_trace
