#pragma once

#include <csignal>

#include "record/software.h"
#include "record/x86/exact_trace/code_cache.h"

namespace bt::record::exact_trace {

// Takes all that one thread does, in order, and makes a trace or counts of it.
class Follower {
 public:
  virtual ~Follower() = default;

  // Whether the thread is in user mode, as far as its steps have got.
  bool running() const { return running_; }
  // Where it is, after the last step.
  u64 position() const { return position_; }
  // Those that this kind of follower keeps.
  const Counts& counts() const { return counts_; }

  // A branch or a fall-through. The stack pointer is that after a call or an indirect branch.
  void add(const Step& step, u64 stack_pointer) {
    position_ = step.to;
    follow(step, stack_pointer);
  }
  // Takes some of the first records at once, if it can, and returns their number. The newest is
  // never among them. `code_time` is that of the newest code.
  virtual size_t add_many(const CodeCache& cache, const Log& log, size_t records,
                          u64 code_time) = 0;
  // Under --from.
  virtual void enter_function(u64 /*stack_pointer*/) {}
  // Under --slower-than: no branch from this number on may be dropped. Empty if any may.
  virtual void hold_from(std::optional<u64> /*branch*/) {}
  // The next step runs code that the recording holds from `code_time` on.
  void need_code(u64 code_time) {
    if (code_time > time_) [[unlikely]]
      synchronize(code_time);
  }

  // The thread is about to run at `address`, and all code that it can reach is recorded.
  virtual void resume(u64 address, u64 /*code_time*/) {
    position_ = address;
    running_ = true;
  }
  // `call` holds the instruction that does so, unless a step has had it.
  virtual void enter_kernel(u64 /*address*/, const Step& call) {
    if (std::exchange(running_, false)) follow(call, 0);
  }
  virtual void interrupt(u64 /*address*/) { running_ = false; }
  // Just before it resumes there.
  virtual void enter_handler(u64 /*interrupted*/, u64 /*stack_pointer*/,
                             const stack_t& /*alternate*/) {}

  // It starts on a copy of its creator's stack, which has a follower of the same kind.
  virtual void inherit_stack(const Follower& /*creator*/) {}
  // Before an exec's start_program(), and before finish().
  virtual void leave_program(const CodeCache&) {}
  virtual void start_program() {}
  virtual void finish() {}

 protected:
  virtual void follow(const Step& step, u64 stack_pointer) = 0;
  virtual void synchronize(u64 time) { time_ = time; }

  bool running_ = false;
  u64 position_ = 0;
  u64 time_ = 0;
  Counts counts_;
};

}  // namespace bt::record::exact_trace
