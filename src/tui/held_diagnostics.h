#pragma once

#include "base/file.h"

namespace bt::tui {

// Keeps what is written to standard error off the screen, and prints it at the end.
class HeldDiagnostics {
 public:
  HeldDiagnostics();
  HeldDiagnostics(const HeldDiagnostics&) = delete;
  ~HeldDiagnostics() { release(); }

  std::string text() const;
  void release();

 private:
  FileDescriptor held_;
  FileDescriptor original_;
};

}  // namespace bt::tui
