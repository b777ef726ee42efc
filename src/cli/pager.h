#pragma once

#include <sys/types.h>

#include "base/file.h"

namespace bt::cli {

// While it lives, output that would go to a terminal goes through $PAGER, or less. Its end waits
// until the reader has quit.
class Pager {
 public:
  explicit Pager(bool wanted);
  Pager(const Pager&) = delete;
  ~Pager();

 private:
  pid_t child_ = 0;
  FileDescriptor terminal_;
  FileDescriptor errors_;
};

}  // namespace bt::cli
