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
  return std::make_shared<TranslatedSpace>(*thread_, id_.pid, *filters_, file_, options_);
}

std::unique_ptr<Follower> TracedThread::make_follower() const {
  if (options_.product == Product::kTrace)
    return std::make_unique<ThreadTrace>(file_, id_, options_);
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
  file_.add_notes(id_, notes_);
  counts_ += std::exchange(trace_, nullptr)->counts();
}

TranslatedSpace::Recovery TracedThread::make_native() {
  if (std::exchange(native_, true)) return {};
  if (options_.slower_than) timer_.add_ticks(space_->take_running_ticks(slot_));
  const TranslatedSpace::Recovery recovery = space_->recover(slot_, registers_, *trace_);
  if (recovery.after_break) trace_->enter_kernel(registers_.rip, {});
  return recovery;
}

void TracedThread::find_callers(std::vector<u64>& callers) {
  if (options_.product == Product::kTrace)
    callers = space_->caller_finder().callers(*thread_, registers_);
}

void TracedThread::attach(std::shared_ptr<RunningProcess> process) {
  filters_ = process->filters;
  awaited_ = std::move(process);
  began_untraced_ = thread_->shows_calls = true;
  file_.add_name(id_, name_of(thread_->id()), false);
}

// It is stopped outside a system call.
void TracedThread::join_running_process() {
  if (releasing_) return detach();
  if (will_restart(registers_)) return thread_->resume();
  refusing_on_error([&] {
    check_running_thread(*thread_, registers_);
    if (!awaited_->space) {
      check_running_process(*thread_, *filters_);
      awaited_->space = make_space();
    }
    join(awaited_->space);
  });
  awaited_.reset();
  if (!options_.last && !options_.finder) find_callers(notes_.first_callers);
  run_translated();
}

// The thread is about to run at one of the cache's stops.
bool TracedThread::fires_trigger(const TranslatedSpace::Recovery& recovery) {
  if (!options_.slower_than) return true;
  if (const auto time = timer_.arrive(registers_.rip, registers_.rsp);
      time > options_.slower_than) {
    notes_.slow_call = *time;
    return true;
  }
  if (const auto caller = space_->code().is_function_entry(registers_.rip)
                              ? thread_->read_word(registers_.rsp)
                              : std::nullopt) {
    const StepKind way =
        recovery.exit ? space_->cache().exits()[*recovery.exit].step.kind : StepKind::kJump;
    timer_.enter(registers_.rsp, *caller, way == StepKind::kCall || way == StepKind::kIndirectCall,
                 trace_->counts().taken);
    space_->cache().stop_at(*caller);
  }
  trace_->hold_from(timer_.oldest_start());
  return false;
}

void TracedThread::run_translated(const TranslatedSpace::Recovery& recovery) {
  if (releasing_) return detach();
  CodeCache& cache = space_->cache();
  const Fragment* fragment = refusing_on_error(
      [&] { return recovery.must_fault ? nullptr : cache.fragment_at(registers_.rip, id_.tid); });
  trace_->resume(registers_.rip, space_->code().time());
  if (cache.is_stop(registers_.rip) && fires_trigger(recovery)) {
    notes_.end = perfdata::ThreadNotes::End::kTrigger;
    return detach();
  }
  probing_ = !fragment;
  if (probing_) {
    // The processor knows best how this fails.
    thread_->set_registers(registers_);
    return thread_->step();
  }
  if (recovery.exit) cache.connect(*recovery.exit, *fragment);
  Registers translated = registers_;
  space_->aim_at(*fragment, slot_, translated);
  thread_->set_registers(translated);
  native_ = false;
  thread_->resume();
}

void TracedThread::withdraw_region(TranslatedSpace& space) {
  try {
    space.withdraw(*thread_, *filters_, is_at_entry_);
  } catch (const Error& error) {
    left_behind_ = error.what();
  }
}

void TracedThread::detach() {
  if (space_) registers_.gs_base = 0;
  thread_->set_registers(registers_);
  if (space_ && options_.last) find_callers(notes_.last_callers);
  if (!has_fired()) notes_.end = perfdata::ThreadNotes::End::kThreadGoesOn;
  // The last thread to leave tidies up. A command that is let go for a refusal is left as it is.
  TranslatedSpace* space = awaited_ ? awaited_->space.get() : space_.get();
  if (space && space->threads() == (space_ ? 1 : 0) && (began_untraced_ || options_.has_trigger))
    withdraw_region(*space);
  thread_->detach();
  detached_ = true;
  end_trace();
}

void TracedThread::on_syscall_entry(const Registers& registers) {
  if (!space_ && !awaited_) return thread_->resume();
  registers_ = registers;
  if (space_ && options_.slower_than) timer_.add_ticks(space_->take_running_ticks(slot_));
  if (space_ && space_->is_trap(registers_.rip)) {
    in_ = Syscall::kTrap;
    return thread_->resume();
  }
  is_at_entry_ = native_ = true;
  // Let go here, a wait could fail with EINTR. The supervisor mends that if the call is seen to
  // end.
  if (releasing_) thread_->request(PTRACE_INTERRUPT);
  if (awaited_) return thread_->resume();
  in_ = Syscall::kProgram;
  space_->drain(slot_, *trace_);
  CodeCache& cache = space_->cache();
  const u64 address =
      trace_->running() ? trace_->position() : registers_.rip - kCallInstructionSize;
  const Fragment* fragment = refusing_on_error([&] { return cache.fragment_at(address, id_.tid); });
  if (!fragment) throw Refusal{"the code of a system call has gone"};
  trace_->running() ? trace_->need_code(fragment->code_time) : trace_->resume(address, 0);
  trace_->enter_kernel(address, cache.step_inside(*fragment, address + fragment->size, 0));
  syscall_number_ = registers_.orig_rax;
  clone_flags_ = clone_flags(registers_, *space_);

  const char* refusal = refusal_of_syscall(registers_, *space_);
  if (!filters_->add(*thread_, registers_))
    refusal = "it installs a seccomp filter under which translated code cannot run";
  if (refusal) throw Refusal{refusal};
  if (releasing_ && syscall_number_ == SYS_exit) return detach();
  if (const CallArguments arguments = call_arguments(registers_); adapt_syscall()) {
    own_arguments_ = arguments;
    thread_->set_registers(registers_);
  }
  if (options_.slower_than) entered_at_ = file_.tick();
  thread_->resume();
}

bool TracedThread::adapt_syscall() {
  if (syscall_number_ != SYS_rseq)
    return leave_out_current_mappings(thread_->id(), registers_, *filters_);
  // The C library aborts if one thread is refused what another has got.
  if (began_untraced_) return false;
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
    lock_own_mappings(*thread_, registers_.rip - kCallInstructionSize, arguments[0], *space_);
}

void TracedThread::leave_system_call() {
  is_at_entry_ = false;
  if (entered_at_) timer_.add_nanoseconds(file_.tick() - std::exchange(entered_at_, 0));
}

void TracedThread::on_syscall_cut() {
  in_ = Syscall::kNone;
  leave_system_call();
}

void TracedThread::on_syscall_exit(const Registers& registers) {
  leave_system_call();
  if (in_ == Syscall::kNone && !awaited_) return thread_->resume();
  registers_ = registers;
  if (awaited_) {
    if (awaited_->space) forget_changed_code(registers_, *awaited_->space);
    return join_running_process();
  }
  const Syscall was = std::exchange(in_, Syscall::kNone);
  if (was == Syscall::kExec) return on_new_program();
  if (was == Syscall::kTrap) {
    registers_.orig_rax = kNoSyscall;
    if (!releasing_ && space_->swap_full_log(slot_, registers_, *thread_, *trace_)) return;
    return run_translated(make_native());
  }
  if (syscall_number_ == SYS_rt_sigreturn) {
    notes_.fault.reset();
    return run_translated();
  }

  if (own_arguments_) finish_adapted_syscall();
  if (releasing_) return detach();
  trace_->resume(registers_.rip, 0);  // translating what follows is no time in the kernel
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
  awaited_.reset();
  began_untraced_ = false;
  timer_ = {};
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
  began_untraced_ = creator.began_untraced_;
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

void TracedThread::note_signal(const siginfo_t& info) {
  perfdata::ThreadNotes::Signal signal{file_.tick(), static_cast<u32>(info.si_signo), info.si_code,
                                       0, registers_.rsp};
  const bool has_sender =
      info.si_code == SI_USER || info.si_code == SI_TKILL || info.si_code == SI_QUEUE;
  signal.subject = signal.is_fault() ? reinterpret_cast<u64>(info.si_addr)
                   : has_sender      ? info.si_pid
                                     : 0;
  // If the thread outlives it, a pause comes next.
  if (!TaskStatus(thread_->id()).has_bit("SigCgt", info.si_signo - 1))
    notes_.fatal = signal;
  else if (signal.is_fault())
    notes_.fault = signal;
}

void TracedThread::on_signal(siginfo_t info) {
  const int signal = info.si_signo;
  if (awaited_) thread_->request(PTRACE_INTERRUPT);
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
  note_signal(info);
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
  notes_.fatal.reset();
  is_at_entry_ = false;
  if (thread_->in_group_stop() && !releasing_) return thread_->listen();
  if (awaited_) {
    registers_ = thread_->registers();
    return join_running_process();
  }
  if (!releasing_ && (!space_ || !native_)) return thread_->resume();
  const Registers earlier = std::exchange(registers_, thread_->registers());
  if (releasing_) {
    make_native();
    return detach();
  }
  // To restart a call, the kernel steps back by one instruction.
  if (will_restart(registers_)) return thread_->resume();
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
  if (stopped && space_ && options_.last) find_callers(notes_.last_callers);
  end_trace();
  file_.add_exit(id_, parent_);
}

}  // namespace bt::record::exact_trace
