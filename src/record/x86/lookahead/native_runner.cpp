#include "record/x86/lookahead/native_runner.h"

#include <cpuid.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "binary/isa/instruction.h"

extern "C" {
void backtrail_run(bt::record::CpuRegisters* registers, const void* code);
void backtrail_run_with_state(bt::record::CpuRegisters* registers, const void* code, void* xsave,
                              bt::u64 components);
void backtrail_after_instruction();
}

// While the instruction runs, every register is the program's, even the stack pointer.
static_assert(offsetof(bt::record::CpuRegisters, flags) == 128);
asm(R"(
  .local backtrail_own_rsp, backtrail_code, backtrail_rdi
  .comm backtrail_own_rsp, 8, 8
  .comm backtrail_code, 8, 8
  .comm backtrail_rdi, 8, 8
  .pushsection .text
  .globl backtrail_run, backtrail_after_instruction, backtrail_run_with_state
  .hidden backtrail_run, backtrail_after_instruction, backtrail_run_with_state

backtrail_run:
  .irp reg, rbx, rbp, r12, r13, r14, r15, rdi
    push %\reg
  .endr
  mov %rsp, backtrail_own_rsp(%rip)
  mov %rsi, backtrail_code(%rip)
  pushq 128(%rdi)
  popfq
  mov 0(%rdi), %rax;  mov 8(%rdi), %rcx;  mov 16(%rdi), %rdx; mov 24(%rdi), %rbx
  mov 32(%rdi), %rsp; mov 40(%rdi), %rbp; mov 48(%rdi), %rsi
  .irp n, 8, 9, 10, 11, 12, 13, 14, 15
    mov 8*\n(%rdi), %r\n
  .endr
  mov 56(%rdi), %rdi
  jmp *backtrail_code(%rip)

backtrail_after_instruction:
  mov %rdi, backtrail_rdi(%rip)
  mov backtrail_own_rsp(%rip), %rdi
  mov (%rdi), %rdi
  mov %rax, 0(%rdi);  mov %rcx, 8(%rdi);  mov %rdx, 16(%rdi); mov %rbx, 24(%rdi)
  mov %rsp, 32(%rdi); mov %rbp, 40(%rdi); mov %rsi, 48(%rdi)
  .irp n, 8, 9, 10, 11, 12, 13, 14, 15
    mov %r\n, 8*\n(%rdi)
  .endr
  mov backtrail_rdi(%rip), %rax
  mov %rax, 56(%rdi)
  mov backtrail_own_rsp(%rip), %rsp
  pushfq
  popq 128(%rdi)
  .irp reg, rdi, r15, r14, r13, r12, rbp, rbx
    pop %\reg
  .endr
  ret

backtrail_run_with_state:
  push %rbx
  push %rbp
  push %rax
  mov %rdx, %rbx
  mov %ecx, %ebp
  stmxcsr (%rsp)
  mov %ebp, %eax
  xor %edx, %edx
  xrstor64 (%rbx)
  call backtrail_run
  mov %ebp, %eax
  xor %edx, %edx
  xsave64 (%rbx)
  ldmxcsr (%rsp)
  test $1, %ebp
  jz 1f
  fninit
1:test $4, %ebp
  jz 2f
  vzeroupper
2:pop %rax
  pop %rbp
  pop %rbx
  ret
  .popsection
)");

namespace bt::record {
namespace {

// The arena is a page of data, a jump back into the code above, and the instructions.
constexpr size_t kCodeArenaSize = 8 << 20;
constexpr size_t kExitOffset = 4096;
constexpr size_t kFirstInstructionOffset = kExitOffset + 16;
constexpr size_t kJumpSize = 5;
constexpr size_t kSignalStackSize = 256 << 10;

constexpr u64 kX87Component = 1;
constexpr u64 kVectorComponents = 0xe6;  // SSE, AVX and the three parts of AVX-512

constexpr int kFaults[] = {SIGFPE, SIGSEGV, SIGBUS, SIGILL};

// A signal handler gets no argument of ours.
struct {
  Bytes arena;
  volatile sig_atomic_t faulted;
  struct sigaction previous[NSIG];
} fault_context;

void on_fault(int signal, siginfo_t*, void* context) {
  greg_t& ip = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP];
  if (ip - reinterpret_cast<uintptr_t>(fault_context.arena.data()) < fault_context.arena.size()) {
    fault_context.faulted = 1;
    ip = reinterpret_cast<greg_t>(&backtrail_after_instruction);
  } else {  // the recorder's own fault
    sigaction(signal, &fault_context.previous[signal], nullptr);
    raise(signal);
  }
}

u64 enabled_state_components() {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || !(ecx & bit_OSXSAVE)) return 0;
  asm volatile("xgetbv" : "=a"(eax), "=d"(edx) : "c"(0));
  return eax;
}

void put_relative(u8* field, const u8* instruction_end, const u8* target) {
  const auto distance = static_cast<i32>(target - instruction_end);
  std::memcpy(field, &distance, sizeof distance);
}

}  // namespace

NativeRunner::NativeRunner()
    : arena_(MappedMemory::anonymous(kCodeArenaSize)),
      used_(kFirstInstructionOffset),
      enabled_state_(enabled_state_components()),
      signal_stack_(MappedMemory::anonymous(kSignalStackSize)) {
  u8* exit = arena_.writable().data() + kExitOffset;
  if (mprotect(exit, kCodeArenaSize - kExitOffset, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
    fail_errno("software branch stacks need writable and executable memory");
  const u8 jump_through_next_word[] = {0xff, 0x25, 0, 0, 0, 0};
  const auto target = reinterpret_cast<u64>(&backtrail_after_instruction);
  std::memcpy(exit, jump_through_next_word, sizeof jump_through_next_word);
  std::memcpy(exit + sizeof jump_through_next_word, &target, sizeof target);

  const stack_t stack{signal_stack_.writable().data(), 0, kSignalStackSize};
  if (sigaltstack(&stack, &previous_stack_) != 0) fail_errno("sigaltstack");
  fault_context.arena = arena_.bytes();
  struct sigaction action {};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigset_t faults;
  sigemptyset(&faults);
  for (const int signal : kFaults) {
    sigaction(signal, &action, &fault_context.previous[signal]);
    sigaddset(&faults, signal);
  }
  pthread_sigmask(SIG_UNBLOCK, &faults, nullptr);
}

NativeRunner::~NativeRunner() {
  for (const int signal : kFaults) sigaction(signal, &fault_context.previous[signal], nullptr);
  sigaltstack(&previous_stack_, nullptr);
}

std::span<u8, NativeRunner::kLargestOperand> NativeRunner::operand() {
  return arena_.writable().first<kLargestOperand>();
}

NativeRunner::Handle NativeRunner::install(Bytes instruction) {
  if (kCodeArenaSize - used_ < instruction.size() + kJumpSize) return 0;
  u8* start = arena_.writable().data() + used_;
  u8* end = start + instruction.size();
  std::memcpy(start, instruction.data(), instruction.size());
  *end = 0xe9;  // jmp
  put_relative(end + 1, end + kJumpSize, arena_.bytes().data() + kExitOffset);
  return std::exchange(used_, used_ + instruction.size() + kJumpSize);
}

NativeRunner::Handle NativeRunner::install_redirected(Bytes head, Bytes immediate) {
  constexpr u8 kRegisterField = 0x38;
  constexpr u8 kIpRelative = 5;
  std::array<u8, isa::kLongestInstruction> code{};
  const size_t size = head.size() + sizeof(i32) + immediate.size();
  if (size > code.size()) return 0;
  std::ranges::copy(head, code.begin());
  code[head.size() - 1] = (head.back() & kRegisterField) | kIpRelative;
  put_relative(&code[head.size()], arena_.bytes().data() + used_ + size, operand().data());
  std::ranges::copy(immediate, code.begin() + head.size() + sizeof(i32));
  return install(Bytes(code).first(size));
}

bool NativeRunner::is_nearly_full() const { return used_ > kCodeArenaSize / 8 * 7; }

void NativeRunner::forget_all() { used_ = kFirstInstructionOffset; }

bool NativeRunner::run(Handle installed, CpuRegisters& registers, ExtraState extra,
                       VectorState& vectors) {
  if (extra != ExtraState::kNone && !enabled_state_) return false;
  const u64 other_flags = registers.flags & ~cpu_flag::kArithmetic;
  registers.flags &= cpu_flag::kArithmetic;
  fault_context.faulted = 0;
  const u8* code = arena_.bytes().data() + installed;
  if (extra == ExtraState::kNone) {
    backtrail_run(&registers, code);
  } else {
    const u64 wanted = kVectorComponents | (extra == ExtraState::kVector ? 0 : kX87Component);
    backtrail_run_with_state(&registers, code, &vectors, wanted & enabled_state_);
  }
  registers.flags = (registers.flags & cpu_flag::kArithmetic) | other_flags;
  return !fault_context.faulted;
}

}  // namespace bt::record
