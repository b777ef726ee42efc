#pragma once

#include "base/file.h"
#include "record/session/events/event.h"
#include "record/session/target/target.h"

namespace bt::record {

// Whether the kernel can count it here. `event` becomes what this user may open.
bool is_countable(Event& event, const TargetOptions& target, bool verbose);

// One of the kernel's events, counted on each of the target's threads or CPUs.
class Counter {
 public:
  struct Reading {
    double count = 0;  // scaled up for the time in which the PMU counted something else
    u64 enabled = 0;
    u64 running = 0;
  };

  // A command's starts at its exec, and others at once.
  Counter(Event event, const Target& target);

  Reading read() const;

 private:
  std::vector<FileDescriptor> opened_;
};

}  // namespace bt::record
