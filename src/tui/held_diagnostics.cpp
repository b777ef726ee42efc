#include "tui/held_diagnostics.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace bt::tui {

HeldDiagnostics::HeldDiagnostics()
    : held_(memfd_create("diagnostics", MFD_CLOEXEC)),
      original_(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)) {
  if (held_ && original_) dup2(held_.get(), STDERR_FILENO);
}

std::string HeldDiagnostics::text() const {
  std::string all;
  char buffer[4096];
  for (ssize_t count = 0;
       (count = pread(held_.get(), buffer, sizeof buffer, static_cast<off_t>(all.size()))) > 0;)
    all.append(buffer, count);
  return all;
}

void HeldDiagnostics::release() {
  if (!original_) return;
  dup2(std::exchange(original_, FileDescriptor()).get(), STDERR_FILENO);
  write_all(STDERR_FILENO, as_bytes(text()));
}

}  // namespace bt::tui
