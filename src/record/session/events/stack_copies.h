#pragma once

#include "record/session/events/event.h"
#include "record/session/options.h"

// For -g the kernel copies each sample's stack, and the recorder unwinds and drops the copy.
namespace bt::record {

// What samples were to hold before the unwinder asked for more.
struct KeptOfCopy {
  u64 registers = 0;
  u32 stack = 0;
};

struct CopyPlan {
  u32 size = 0;  // 0 if nothing is to be unwound
  size_t ring_pages = 0;
  KeptOfCopy kept;
};

// Adds the copies to the events. In a ring buffer each takes its full size, however shallow the
// stack is, so this fits the size, and a rate that the user has left open, to the memory that may
// be locked.
CopyPlan ask_for_stack_copies(std::span<Event> events, const RecordOptions& options);

// The event as it is once its samples have been unwound.
perfdata::Attr after_unwinding(perfdata::Attr opened, const KeptOfCopy& kept);

}  // namespace bt::record
