#pragma once

#include <map>
#include <optional>
#include <vector>

#include "formats/perfdata/record.h"
#include "formats/perfdata/writer_records.h"

namespace bt::perfdata {

// What the recorder of a trace knows of a thread, and its branches cannot tell. It is written once
// the thread's trace has ended, as EVENT_UPDATE records of a kind that perf skips.
struct ThreadNotes {
  struct Signal {
    u64 time = 0;
    u32 number = 0;
    i32 code = 0;     // siginfo's
    u64 subject = 0;  // the address of a fault, or the process that sent it
    u64 stack_pointer = 0;

    bool is_fault() const;
    // Such as "SIGSEGV at address 0xdead0, where nothing is mapped".
    std::string describe() const;
  };
  enum class End : u8 { kThreadEnds, kThreadGoesOn, kTrigger };
  // Marks a caller that a signal has interrupted, or that its handler returns to.
  static constexpr u64 kNoReturnAddress = u64{1} << 63;

  End end = End::kThreadEnds;
  u64 slow_call = 0;  // the nanoseconds of the call that fired the trigger, if it was timed
  std::optional<Signal> fault;  // whose handler never returned
  std::optional<Signal> fatal;
  // Return addresses, innermost first: where the trace begins, and where it ends.
  std::vector<u64> first_callers;
  std::vector<u64> last_callers;

  // Adds what a record says, if it is one of these. Throws Error if it is damaged.
  static void read(const Record& record, std::map<i32, ThreadNotes>& by_thread);
  // Each item is one record.
  std::vector<ByteWriter> records(u64 event_id, u32 tid) const;
};

}  // namespace bt::perfdata
