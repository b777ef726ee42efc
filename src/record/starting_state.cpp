#include "record/starting_state.h"

#include <sys/personality.h>

namespace bt::record {

StartingState::StartingState() {
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked_);
  for (int signal = 1; signal < NSIG; ++signal)
    if (struct sigaction action{}; sigaction(signal, nullptr, &action) == 0)
      actions_[signal] = action;
  getrlimit(RLIMIT_NOFILE, &files_);
}

void StartingState::restore() const {
  for (const auto& [signal, action] : actions_) sigaction(signal, &action, nullptr);
  pthread_sigmask(SIG_SETMASK, &blocked_, nullptr);
  setrlimit(RLIMIT_NOFILE, &files_);
}

void fix_addresses() {
  constexpr unsigned kOnlyAsk = 0xffffffff;
  personality(personality(kOnlyAsk) | ADDR_NO_RANDOMIZE);
}

}  // namespace bt::record
