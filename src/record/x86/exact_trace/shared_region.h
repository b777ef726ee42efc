#pragma once

#include <linux/filter.h>

#include <vector>

#include "record/x86/ptrace/tracee.h"

namespace bt::record::exact_trace {

// The seccomp filters that a program has installed while traced. They also judge the system calls
// that the translator makes in its name, and may kill it for one, so each is tried out here first.
class SeccompFilters {
 public:
  // Notes the filter that the call at `entry` installs, if any. False if translated code could not
  // run under it.
  bool add(const Tracee& thread, const Registers& entry);
  bool allow(u64 number, const CallArguments& arguments) const;

 private:
  std::vector<std::vector<sock_filter>> filters_;
};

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
