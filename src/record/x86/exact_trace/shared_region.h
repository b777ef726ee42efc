#pragma once

#include "record/x86/exact_trace/seccomp_filters.h"

namespace bt::record::exact_trace {

// The memory of layout.h, mapped into the recorder and into one of the program's address spaces.
class SharedRegion {
 public:
  // `process` has one thread, which has just left a system call. `memory` is its /proc/PID/mem.
  SharedRegion(const Tracee& process, int memory, const SeccompFilters& filters);
  SharedRegion(const SharedRegion&) = delete;
  ~SharedRegion();

  u8* local = nullptr;
  u64 remote = 0;
};

}  // namespace bt::record::exact_trace
