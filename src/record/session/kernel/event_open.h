#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/file.h"
#include "record/session/events/event.h"

namespace bt::record {

// The kernel refused an event because the machine has nothing that could count or record it.
class NoHardware : public Error {
 public:
  using Error::Error;
};

// What else an event is opened with.
struct Placement {
  int leader = -1;         // of its group
  bool is_cgroup = false;  // the "thread" is the descriptor of one
};

// perf_event_open itself. Invalid, with errno set, on failure.
FileDescriptor open_event(const perfdata::Attr& attr, pid_t thread, int cpu,
                          Placement placement = {});

// Opens an event for the first time, giving up what this kernel lacks or this user may not have
// and did not ask for; `event` then says what was opened. Invalid if the thread has gone.
FileDescriptor negotiate_event(Event& event, pid_t thread, int cpu, bool verbose,
                               Placement placement = {});

// Throws NoHardware for a request that this CPU's driver would accept, and then not serve.
void avoid_false_hardware(Event& event);

// Throws an error that gives the cause of the refusal `code`, and its cure.
[[noreturn]] void explain_refusal(const Event& event, pid_t thread, int code);

}  // namespace bt::record
