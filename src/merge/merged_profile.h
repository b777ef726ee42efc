#pragma once

#include <memory>

#include "profile/collect.h"

// Several recordings as one profile, in which code is the same if its build id and offset are.
namespace bt::merge {

// Events of different recordings are the same if their names are.
struct Event {
  std::string name;  // printable
  perfdata::Attr attr;

  // Its periods are nanoseconds.
  bool is_clock() const { return attr.type == perfdata::EventType::kSoftware && attr.config <= 1; }
};

// What a recording says about itself. The texts are printable, and empty if it does not say.
struct Input {
  std::string name;
  std::string host;
  std::string system;
  std::string processor;
  std::string command;
  i64 written = 0;   // in seconds since 1970; 0 for a pipe
  u64 duration = 0;  // in nanoseconds
  bool is_trace = false;
};

// Whose samples these are. A merged profile's Context::comm is the number of one.
struct Origin {
  std::string comm;  // printable
  u32 input = 0;     // the first of those that were not kept apart

  BT_COMPARED_BY(Origin, comm, input)
};

struct MergedProfile {
  // The first recording, and those whose objects the profile refers to.
  std::vector<std::unique_ptr<profile::Recording>> recordings;
  std::vector<Input> inputs;
  std::vector<Event> events;  // those of the first recording come first, in their order
  std::vector<Origin> origins;
  std::vector<const symbols::Object*> objects;  // in an order that does not depend on timing
  profile::Profile profile;

  u32 event_of(const profile::Stack& stack) const {
    return profile.contexts[stack.context()].event;
  }
  const Origin& origin_of(u32 context) const { return origins[profile.contexts[context].comm]; }
};

struct MergeOptions {
  enum class Apart : u8 { kNothing, kHosts, kInputs };

  symbols::Search search;
  profile::TraceChoice trace;
  Apart apart = Apart::kNothing;
  std::function<profile::CollectOptions(const profile::Recording&)> plan;
  // Called for each recording in turn, once it is read.
  std::function<void(const profile::Recording&)> inspect;
};

// Reads a few recordings at a time, so memory follows what is distinct in them and not their
// number. The profile is not yet symbolized.
MergedProfile read_merged(std::span<const std::string> paths, const MergeOptions& options,
                          Progress& progress);

using symbols::build_id_of;

}  // namespace bt::merge
