#pragma once

#include "formats/perfdata/writer.h"
#include "record/session/live/live_unwinder.h"
#include "record/session/live/wait_watcher.h"

namespace bt::record {

// Makes a sample of each wait, from switches and glimpses in time order. A wait lasts from when a
// thread blocks until it runs again.
//
// Waits that are shorter than the time between looks are seen only by chance, in proportion to
// their length. So they are sampled as CPU time is: one that is seen stands for all of its thread's
// brief waits since the last such. No time is dropped: what cannot be placed has no stack.
class WaitTracker {
 public:
  // The event of the samples, which has the name and form of perf's. `model` is another of the
  // file.
  static perfdata::EventToWrite make_event(const perfdata::Attr& model);

  WaitTracker(const perfdata::Attr& model, LiveTasks& tasks, LiveUnwinder& unwinder,
              perfdata::ByteWriter& out)
      : event_(make_event(model)), tasks_(tasks), unwinder_(unwinder), out_(out) {}

  // Before `tasks` has had it.
  void note(const perfdata::Record& record);
  void note(const Glimpse& glimpse);
  // Writes the waits so far, and lets those that are not over go on from `time`.
  void cut(u64 time);
  // While it is off, waits are followed but not written.
  void set_counting(bool on) { is_counting_ = on; }

 private:
  struct Thread {
    Switch last;
    std::vector<u64> chain;  // of the wait that it is in, once seen
    u64 brief_time = 0;      // not yet written
    u64 counted_until = 0;
  };

  void end_wait(Thread& thread, u64 time);
  void write_brief_time(Thread& thread, u64 time);
  void write(const Thread& thread, u64 time, u64 length, std::span<const u64> chain);

  perfdata::EventToWrite event_;
  LiveTasks& tasks_;
  LiveUnwinder& unwinder_;
  perfdata::ByteWriter& out_;
  absl::flat_hash_map<i32, Thread> threads_;
  bool is_counting_ = true;
};

}  // namespace bt::record
