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
  size_t most_frames = SIZE_MAX;
  bool branch_histories = false;
  bool transfers = false;
  bool transfer_cycles = false;
  bool transfer_ranges = false;  // keep each transfer's previous edge

  // Start to read the debug information of objects as soon as they are hit.
  bool prepares_debug_info = false;
};

// Reads the whole recording. The profile refers to its objects, so the recording must outlive it.
Profile collect(Recording& recording, const CollectOptions& options, Progress& progress);

}  // namespace bt::profile
