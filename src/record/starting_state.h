#pragma once

#include <sys/resource.h>

#include <csignal>
#include <map>

namespace bt::record {

// What a command inherits and a Target changes: blocked and ignored signals, and the limit of open
// files. For running a command again.
class StartingState {
 public:
  StartingState();
  // Once the last Target is gone.
  void restore() const;

 private:
  sigset_t blocked_{};
  std::map<int, struct sigaction> actions_;
  rlimit files_{};
};

// Commands from now on get the same addresses at each run, where the kernel allows that. Alignments
// and hashes of addresses would else change what they do.
void fix_addresses();

}  // namespace bt::record
