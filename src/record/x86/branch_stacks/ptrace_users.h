#pragma once

#include <sys/types.h>

#include <map>
#include <string>

#include "base/error.h"

namespace bt::record {

// A thread can have only one tracer, so debuggers and LeakSanitizer fail while the recorder traces
// them, and blame something else. This says why, once.
class PtraceUsers {
 public:
  explicit PtraceUsers(Diagnostics& diagnostics) : diagnostics_(diagnostics) {}

  // After a fork or an exec.
  void note_program(pid_t process);
  void note_refused_call(pid_t thread);
  // Most calls go unseen, so a program that can call ptrace is named when it fails.
  void note_end(pid_t process, int wait_status);

 private:
  void warn_once(std::string_view what);

  Diagnostics& diagnostics_;
  std::map<pid_t, std::string> programs_;
  std::map<std::string, std::string_view> uses_;  // by program; empty if it has none
  bool has_warned_ = false;
};

}  // namespace bt::record
