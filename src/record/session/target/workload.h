#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/file.h"

namespace bt::record {

// The command to run, as a child that waits before its exec until events are attached to it.
class Workload {
 public:
  // With `output_to_stderr`, standard output is kept free for the recording.
  Workload(std::vector<std::string> command, bool output_to_stderr);
  // A child that was never started exits without running the command.
  ~Workload();

  pid_t pid() const { return pid_; }
  const std::string& program() const { return command_[0]; }
  void start();
  bool started() const { return !gate_; }

  // For a tracer, which collects the status itself.
  void note_end(int wait_status) { wait_status_ = wait_status; }
  bool has_ended();
  // Waits for the end. The status is a shell's: 128 + N after signal N, and 126 or 127, with a
  // message, if the command could not be run.
  int exit_status(Diagnostics& diagnostics);

 private:
  std::vector<std::string> command_;
  pid_t pid_ = -1;
  FileDescriptor gate_;
  FileDescriptor exec_error_;
  std::optional<int> wait_status_;
};

}  // namespace bt::record
