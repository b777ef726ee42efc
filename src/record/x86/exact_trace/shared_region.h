#pragma once

#include "record/x86/exact_trace/seccomp_filters.h"

namespace bt::record::exact_trace {

// The memory of layout.h, mapped into the recorder and into one of the program's address spaces.
class SharedRegion {
 public:
  // `process` is any of its threads, stopped outside a system call. `memory` is its /proc/PID/mem.
  SharedRegion(const Tracee& process, int memory, const SeccompFilters& filters);
  SharedRegion(const SharedRegion&) = delete;
  ~SharedRegion();

  // Takes it out of the program, in which no thread may need it any more. Throws Error.
  void withdraw(const Tracee& thread, int memory, const SeccompFilters& filters, bool is_at_entry);

  u8* local = nullptr;
  u64 remote = 0;

 private:
  bool is_withdrawn_ = false;
};

}  // namespace bt::record::exact_trace
