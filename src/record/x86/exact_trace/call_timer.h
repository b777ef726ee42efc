#pragma once

#include <map>
#include <optional>

#include "base/types.h"

namespace bt::record::exact_trace {

// Times one thread's calls of the function given to --trigger. Its clock runs only while the thread
// does, in translated code or in a system call, so that neither translating a rare path nor waiting
// for the recorder makes a call slow.
class CallTimer {
 public:
  // Of the time stamp counter.
  void add_ticks(u64 ticks);
  void add_nanoseconds(u64 time) { now_ += time; }

  // At the function's first instruction, which a jump inside it may lead to as well. `branches` are
  // those that the thread has taken.
  void enter(u64 stack_pointer, u64 return_address, bool is_call, u64 branches);
  // The thread is at an address to which some call returns. Gives the time of the call that does.
  std::optional<u64> arrive(u64 address, u64 stack_pointer);
  // The `branches` of the oldest call that is under way.
  std::optional<u64> oldest_start() const;

 private:
  struct Call {
    u64 return_address;
    u64 start;
    u64 branches;
  };

  u64 now_ = 0;
  std::map<u64, Call> calls_;  // by stack pointer
};

}  // namespace bt::record::exact_trace
