#include "base/pipe.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"

namespace bt {

std::pair<FileDescriptor, FileDescriptor> make_pipe(int flags) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC | flags) != 0) fail_errno("pipe");
  return {FileDescriptor(ends[0]), FileDescriptor(ends[1])};
}

}  // namespace bt
