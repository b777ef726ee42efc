#pragma once

#include "base/progress.h"
#include "profile/profile.h"
#include "profile/sample_filter.h"
#include "replay/trace/trace.h"

namespace bt::profile {

// The branches of one thread of a trace, in the order in which they ran.
struct TracedPath {
  static constexpr size_t kMostBranches = size_t{4} << 20;
  static constexpr u32 kGap = UINT32_MAX;

  Profile profile;  // its locations and edges; not yet symbolized
  std::vector<u32> edges;
  Context thread;
  u64 skipped = 0;  // earlier branches of the thread, which did not fit
  bool is_cut = false;
  size_t arrival = 0;  // the first branch to the goal
};

struct PathChoice {
  SampleFilter filter;
  std::function<bool(const Context&)> covers;  // may be empty
  std::function<bool(const Location&)> is_goal;
};

// Decodes the trace again, for the thread that first branches to the goal. Nothing if none does.
std::optional<TracedPath> find_traced_path(trace::Trace& trace, u32 event, const PathChoice& choice,
                                           Progress& progress);

}  // namespace bt::profile
