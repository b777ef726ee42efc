#pragma once

#include "record/session/live/live_unwinder.h"
#include "record/x86/ptrace/tracee.h"

namespace bt::record::exact_trace {

// Unwinds the stacks of one process's stopped threads.
class CallerFinder {
 public:
  // As ThreadNotes holds them. The registers are the program's own.
  std::vector<u64> callers(const Tracee& thread, const Registers& registers);

 private:
  MappedFiles files_;
  LiveUnwinder unwinder_{files_};
};

}  // namespace bt::record::exact_trace
