#pragma once

#include <linux/filter.h>

#include <vector>

#include "record/x86/ptrace/tracee.h"

namespace bt::record::exact_trace {

// The seccomp filters that a program has installed. They also judge the system calls
// that the translator makes in its name, and may kill it for one, so each is tried out here first.
class SeccompFilters {
 public:
  // Notes the filter that the call at `entry` installs, if any. False if translated code could not
  // run under it.
  bool add(const Tracee& thread, const Registers& entry);
  // Of a program that was running already. Throws Error unless translated code can run.
  void learn_installed(const Tracee& thread);
  bool allow(u64 number, const CallArguments& arguments) const;

 private:
  bool keep(std::vector<sock_filter> filter);

  std::vector<std::vector<sock_filter>> filters_;
};

}  // namespace bt::record::exact_trace
