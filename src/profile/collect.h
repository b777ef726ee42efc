#pragma once

#include "profile/profile.h"
#include "profile/recording.h"
#include "profile/sample_filter.h"

namespace bt::profile {

// What to keep apart. The less, the smaller the profile.
struct CollectOptions {
  SampleFilter filter;
  StreamOptions stream;

  bool comm = false;
  bool pid = false;
  bool tid = false;
  bool cpu = false;
  u64 time_quantum = 0;  // in nanoseconds; 0 merges all times
  bool run_time_addresses = false;

  bool call_chains = false;
  // Else each word of a call chain that is no return address keeps a location of its own.
  bool folds_garbage = true;
  size_t most_frames = SIZE_MAX;
  bool branch_histories = false;
  bool transfers = false;
  bool transfer_cycles = false;
  bool transfer_ranges = false;  // keep each transfer's previous edge, and its batch

  // Start to read the debug information of objects as soon as they are hit.
  bool prepares_debug_info = false;
};

// Reads the whole recording. The profile refers to its objects, so the recording must outlive it.
Profile collect(Recording& recording, const CollectOptions& options, Progress& progress);

// A profile on the side, for a command that streams the samples itself but should still warn of
// what is wrong with them. Of a large recording or a pipe it takes one sample in 32.
class Survey {
 public:
  Survey(const Recording& recording, CollectOptions options);
  ~Survey();

  // From any thread.
  void add(const Item& item, const perfdata::Sample& sample);
  Profile finish();

 private:
  struct State;

  std::unique_ptr<State> state_;
  bool takes_all_ = false;
};

}  // namespace bt::profile
