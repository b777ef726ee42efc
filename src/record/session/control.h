#pragma once

#include <optional>
#include <string>

#include "base/file.h"

namespace bt::record {

// The channel of --control, through which another program gives commands, a line each.
class ControlChannel {
 public:
  // `spec` is fifo:COMMANDS[,ANSWERS] or fd:COMMANDS[,ANSWERS], or empty for none. Throws Error.
  explicit ControlChannel(std::string_view spec);

  // -1 once nobody can write any more.
  int fd() const { return commands_.get(); }
  // Does not wait.
  std::optional<std::string> next_command();
  void acknowledge();

 private:
  FileDescriptor commands_;
  FileDescriptor answers_;
  std::string unread_;
};

}  // namespace bt::record
