#pragma once

#include <set>
#include <string>
#include <vector>

#include "perfdata/sample.h"

namespace bt::symbols {
class Object;
}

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

  bool covers_every_moment() const { return cpus.empty() && times.empty(); }
  bool covers_cpu(i32 cpu) const;
  bool covers_moment(const perfdata::SampleIdentity& sample) const;
  bool covers_thread(const perfdata::SampleIdentity& sample, std::string_view comm) const;
};

// Chooses code by name. An empty list lets everything pass.
struct CodeFilter {
  std::set<std::string, std::less<>> objects;
  std::set<std::string, std::less<>> functions;

  bool empty() const { return objects.empty() && functions.empty(); }
  // By short name or path. `object` is null outside any mapping.
  bool covers_object(const symbols::Object* object) const;
  // By its full name, without its signature, or by its last component alone.
  bool covers_function(std::string_view name) const;
};

// perf's --time: "START,STOP" in seconds, several separated by blanks; or slices of the recording
// such as "10%/2" and "0%-10%", separated by commas. Throws Error.
std::vector<Interval> parse_time_ranges(std::string_view text, const perfdata::Header& header);

}  // namespace bt::profile
