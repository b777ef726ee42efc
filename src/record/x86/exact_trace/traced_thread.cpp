#include "record/x86/exact_trace/traced_thread.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/error.h"
#include "record/session/target/procfs.h"
#include "record/x86/exact_trace/syscalls.h"
#include "record/x86/exact_trace/thread_counts.h"
#include "record/x86/exact_trace/thread_totals.h"
#include "record/x86/exact_trace/thread_trace.h"

namespace bt::record::exact_trace {
namespace {

constexpr u64 kNoSyscall = -1;

// Runs something that may find the program beyond the translator.
template <class Action>
auto refusing_on_error(const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw Refusal{error.what()};
  }
}

}  // namespace

bool TracedThread::is_making_thread() const { return clone_flags_ & CLONE_THREAD; }

std::shared_ptr<TranslatedSpace> TracedThread::make_space() const {
  return std::make_shared<TranslatedSpace>(*thread_, *filters_, file_, options_);
}

std::unique_ptr<Follower> TracedThread::make_follower() const {
  if (options_.product == Product::kTrace)
    return std::make_unique<ThreadTrace>(file_, id_, options_.last, options_.finder != nullptr);
  if (options_.product == Product::kCounts) return std::make_unique<ThreadCounts>(file_, id_);
  return std::make_unique<ThreadTotals>(options_.product == Product::kTotalsWithMisses);
}

void TracedThread::join(std::shared_ptr<TranslatedSpace> space) {
  slot_ = space->add_thread();
  space_ = std::move(space);
  if (!trace_) trace_ = make_follower();
}

void TracedThread::leave_space() {
  if (!space_) return;
  trace_->leave_program(space_->cache());
  space_->remove_thread(slot_);
  if (borrows_space_) space_->code().remove_process(id_.pid);
  borrows_space_ = false;
  space_.reset();
}

void TracedThread::end_trace() {
  leave_space();
  if (!trace_) return;
  trace_->finish();
  counts_ += std::exchange(trace_, nullptr)->counts();
}

TranslatedSpace::Recovery TracedThread::make_native() {
  if (std::exchange(native_, true)) return {};
  const TranslatedSpace::Recovery recovery = space_->recover(slot_, registers_, *trace_);
  if (recovery.after_break) trace_->enter_kernel(registers_.rip, {});
  return recovery;
}

void TracedThread::run_at(u64 translated_address) {
  Registers registers = registers_;
  registers.rip = translated_address;
  registers.gs_base = space_->gs_base(slot_);
  thread_->set_registers(registers);
  native_ = false;
  thread_->resume();
}

void TracedThread::run_translated(const TranslatedSpace::Recovery& recovery) {
  if (releasing_) return detach();
  CodeCache& cache = space_->cache();
  const Fragment* fragment = refusing_on_error(
      [&] { return recovery.must_fault ? nullptr : cache.fragment_at(registers_.rip, id_.tid); });
  trace_->resume(registers_.rip, space_->code().time());
  probing_ = !fragment;
  if (probing_) {
    // The processor knows best how this fails.
    thread_->set_registers(registers_);
    return thread_->step();
  }
  if (recovery.exit) cache.connect(*recovery.exit, *fragment);
  run_at(space_->body_of(*fragment));
}

void TracedThread::detach() {
  registers_.gs_base = 0;
  thread_->set_registers(registers_);
  thread_->detach();
  detached_ = true;
  end_trace();
}

void TracedThread::on_syscall_entry(const Registers& registers) {
  if (!space_) return thread_->resume();
  registers_ = registers;
  if (space_->is_trap(registers_.rip)) {
    in_ = Syscall::kTrap;
    return thread_->resume();
  }
  in_ = Syscall::kProgram;
  space_->drain(slot_, *trace_);
  const Fragment& fragment = space_->fragment_before(registers_.rip);
  trace_->running() ? trace_->need_code(fragment.code_time) : trace_->resume(fragment.address, 0);
  trace_->enter_kernel(fragment.address,
                       space_->cache().step_inside(fragment, fragment.address + fragment.size, 0));
  syscall_number_ = registers_.orig_rax;
  clone_flags_ = clone_flags(registers_, *space_);
  after_syscall_ = fragment.address + fragment.size;
  after_translated_syscall_ = registers_.rip;

  const char* refusal = refusal_of_syscall(registers_, *space_);
  if (!filters_->add(*thread_, registers_))
    refusal = "it installs a seccomp filter under which translated code cannot run";
  if (refusal || releasing_) {
    registers_.rip = registers_.rcx = after_syscall_;
    native_ = true;
    if (refusal) throw Refusal{refusal};
    return detach();
  }
  if (const CallArguments arguments = call_arguments(registers_); adapt_syscall()) {
    own_arguments_ = arguments;
    thread_->set_registers(registers_);
  }
  thread_->resume();
}

bool TracedThread::adapt_syscall() {
  if (syscall_number_ != SYS_rseq)
    return leave_out_current_mappings(thread_->id(), registers_, *filters_);
  // The kernel would find no critical section at the translated addresses, and never restart one.
  registers_.rdx = -1;  // no valid flags
  return true;
}

void TracedThread::finish_adapted_syscall() {
  const CallArguments arguments = *std::exchange(own_arguments_, std::nullopt);
  set_call_arguments(registers_, arguments);
  if (syscall_number_ == SYS_rseq)
    registers_.rax = -ENOSYS;
  else if (registers_.rax == 0)
    lock_own_mappings(*thread_, after_translated_syscall_ - 2, arguments[0], *space_);
}

void TracedThread::on_syscall_cut() {
  if (std::exchange(in_, Syscall::kNone) != Syscall::kProgram) return;
  registers_ = thread_->registers();
  if (registers_.rip != after_translated_syscall_) return;  // the kernel has set it back already
  registers_.rip = registers_.rcx = after_syscall_;
  native_ = true;
  thread_->set_registers(registers_);
}

void TracedThread::on_syscall_exit(const Registers& registers) {
  if (in_ == Syscall::kNone) return thread_->resume();
  registers_ = registers;
  const Syscall was = std::exchange(in_, Syscall::kNone);
  if (was == Syscall::kExec) return on_new_program();
  if (was == Syscall::kTrap) {
    registers_.orig_rax = kNoSyscall;
    if (!releasing_ && space_->swap_full_log(slot_, registers_, *thread_, *trace_)) return;
    return run_translated(make_native());
  }
  native_ = true;
  if (syscall_number_ == SYS_rt_sigreturn && !space_->is_translated(registers_.rip))
    return run_translated();

  if (own_arguments_) finish_adapted_syscall();
  registers_.rip = registers_.rcx = after_syscall_;
  if (releasing_) return detach();
  forget_changed_code(registers_, *space_);
  was_refused_input_ |= (syscall_number_ == SYS_read || syscall_number_ == SYS_readv) &&
                        static_cast<int>(registers_.rdi) == STDIN_FILENO &&
                        static_cast<i64>(registers_.rax) == -EBADF;
  if (syscall_number_ == SYS_prctl && registers_.rdi == PR_SET_NAME)
    file_.add_name(id_, name_of(static_cast<pid_t>(id_.tid)), false);
  run_translated();
}

void TracedThread::on_exec(Thread& thread) {
  thread_ = &thread;
  thread.shows_calls = true;
  leave_space();
  // Whichever thread calls exec becomes the process's first.
  if (id_.tid != id_.pid) {
    end_trace();
    file_.add_exit(id_, parent_);
    id_.tid = id_.pid;
  }
  if (trace_) trace_->start_program();
  native_ = true;
  in_ = Syscall::kExec;
  file_.add_name(id_, name_of(static_cast<pid_t>(id_.tid)), true);
  thread_->resume();
}

void TracedThread::on_new_program() {
  if (releasing_) return detach();
  if (!is_64_bit(registers_)) throw Refusal{"it is a 32-bit program"};
  refusing_on_error([&] { join(make_space()); });
  run_translated();
}

void TracedThread::on_first_stop(const TracedThread& creator) {
  thread_->shows_calls = true;
  filters_ = creator.is_making_thread() ? creator.filters_
                                        : std::make_shared<SeccompFilters>(*creator.filters_);
  registers_ = thread_->registers();
  registers_.rip = registers_.rcx = creator.after_syscall_;
  registers_.gs_base = 0;
  if (releasing_) return detach();
  thread_->set_registers(registers_);
  file_.add_fork(id_, parent_);
  // A forked process does not inherit the region, and starts translating afresh.
  refusing_on_error([&] { join(creator.clone_flags_ & CLONE_VM ? creator.space_ : make_space()); });
  borrows_space_ = space_ == creator.space_ && !creator.is_making_thread();
  if (borrows_space_) space_->code().add_process(id_.pid);
  if (registers_.rsp == creator.registers_.rsp) trace_->inherit_stack(*creator.trace_);
  thread_->in_group_stop() && space_ == creator.space_ ? thread_->listen() : run_translated();
}

void TracedThread::on_signal(siginfo_t info) {
  const int signal = info.si_signo;
  if (!space_) return thread_->resume(signal);
  registers_ = thread_->registers();
  const u64 translated_address = registers_.rip;
  make_native();
  const bool stepped = signal == SIGTRAP && info.si_code == TRAP_TRACE;
  if (std::exchange(probing_, false) && stepped)
    throw Refusal{
        fmt::format("the translator does not know the instruction at {:#x}", trace_->position())};
  trace_->interrupt(registers_.rip);

  const bool names_instruction = signal == SIGILL || signal == SIGFPE || signal == SIGTRAP ||
                                 signal == SIGSYS || signal == SIGSEGV || signal == SIGBUS;
  if (names_instruction && info.si_code > 0 &&
      reinterpret_cast<u64>(info.si_addr) == translated_address) {
    info.si_addr = reinterpret_cast<void*>(registers_.rip);
    thread_->request(PTRACE_SETSIGINFO, 0, &info);
  }
  // The translator's own instruction has trapped; untraced, the program's next one will.
  if (stepped) throw Refusal{"it single-steps itself with the trap flag"};
  thread_->set_registers(registers_);
  // Stops it again before its next instruction, be that the handler's or not.
  thread_->request(PTRACE_INTERRUPT);
  thread_->resume(signal);
}

// A handler's context follows its return address.
void TracedThread::enter_handler(u64 interrupted) {
  stack_t alternate{};
  space_->read_memory(registers_.rsp + 8 + offsetof(ucontext_t, uc_stack),
                      {reinterpret_cast<u8*>(&alternate), sizeof alternate});
  trace_->enter_handler(interrupted, registers_.rsp, alternate);
}

void TracedThread::on_pause() {
  if (thread_->in_group_stop() && !releasing_) return thread_->listen();
  if (!releasing_ && (!space_ || !native_)) return thread_->resume();
  const Registers earlier = std::exchange(registers_, thread_->registers());
  if (releasing_) {
    make_native();
    return detach();
  }
  // To restart a call, the kernel steps back by one instruction.
  if (will_restart(registers_)) return run_at(after_translated_syscall_);
  if (registers_.rsp != earlier.rsp) enter_handler(earlier.rip);
  run_translated();
}

void TracedThread::on_end(bool stopped) {
  if (!native_) {
    try {
      if (!stopped) throw ThreadKilled();
      registers_ = thread_->registers();
      make_native();
    } catch (const ThreadKilled&) {
      space_->drain(slot_, *trace_);
    }
  }
  end_trace();
  file_.add_exit(id_, parent_);
}

}  // namespace bt::record::exact_trace
