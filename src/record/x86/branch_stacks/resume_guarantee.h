#pragma once

#include <sys/types.h>

#include "base/file.h"

namespace bt::record {

// Has the kernel send a process SIGCONT if the recorder dies while this object lives. Without it, a
// timer's last SIGSTOP, with no tracer left to swallow it, would stop the process for good.
//
// A socket in O_ASYNC mode signals its owner when its peer closes, so the guarantee is a pair of
// them. SIGCONT must come after the last timer has closed. The pair is therefore not kept open
// directly but in transit, in a third socket's queue: the kernel releases such files only after all
// those that the dying process held itself.
class ResumeGuarantee {
 public:
  explicit ResumeGuarantee(pid_t process);
  ResumeGuarantee(const ResumeGuarantee&) = delete;
  // Sends nothing.
  ~ResumeGuarantee();

 private:
  FileDescriptor holder_;
};

}  // namespace bt::record
