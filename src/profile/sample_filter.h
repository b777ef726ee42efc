#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "formats/perfdata/sample.h"
#include "formats/perfdata/time_span.h"

namespace bt::profile {

struct Interval {
  u64 first;
  u64 last;
};

// An empty list lets everything pass.
struct SampleFilter {
  std::set<i32> pids;
  std::set<i32> tids;
  std::set<std::string, std::less<>> comms;
  std::vector<Interval> cpus;
  std::vector<Interval> times;

  bool covers_every_thread() const { return pids.empty() && tids.empty() && comms.empty(); }

  bool covers_cpu(i32 cpu) const;
  bool covers_moment(const perfdata::SampleIdentity& sample) const;
  bool covers_thread(const perfdata::SampleIdentity& sample, std::string_view comm) const;
  // For when no sample has passed, although there were some.
  void warn_of_no_match(Diagnostics& diagnostics) const;
};

// perf's --time: "START,STOP" in seconds, several separated by blanks; or slices of the recording
// such as "10%/2" and "0%-10%", separated by commas. Throws Error.
std::vector<Interval> parse_time_ranges(std::string_view text,
                                        const std::function<perfdata::TimeSpan()>& find_span);

}  // namespace bt::profile
