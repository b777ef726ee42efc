#pragma once

#include "record/session/events/stack_copies.h"
#include "record/session/live/record_pump.h"
#include "record/session/live/wait_tracker.h"

namespace bt::record {

// Puts the kernel's records into time order as they come, unwinds their stacks and makes samples of
// the waits.
//
// A record of one CPU can be written just after its buffer was emptied, while a later one of
// another CPU is in time for that pass. So records are taken in order only up to the latest time of
// the pass before.
class LiveStage {
 public:
  struct Options {
    std::optional<KeptOfCopy> unwinds;
    bool tracks_waits = false;
    bool keeps_switches = false;
  };

  // `header` has the events as they were opened.
  LiveStage(const perfdata::Header& header, const Options& options, const MappedFiles& files,
            perfdata::ByteWriter& out);

  // Records of the time before the first pass. They are not passed on.
  void learn(Bytes records);
  // Returns the pass before, which is no longer needed.
  Pass add(Pass pass);
  // As WaitTracker's.
  void cut_waits(u64 time);
  void count_waits(bool on);

 private:
  struct Entry {
    u64 time;
    perfdata::Record record;
    const Glimpse* glimpse = nullptr;
  };

  void handle(const Entry& entry);
  void write_unwound(const perfdata::Record& record);
  void make_chain(const perfdata::Sample& sample);

  const perfdata::Header& header_;
  Options options_;
  perfdata::ByteWriter& out_;
  LiveTasks tasks_;
  LiveUnwinder unwinder_;
  std::optional<WaitTracker> waits_;
  Pass last_pass_;
  std::vector<Entry> waiting_;  // by time; all are of the last pass
  std::vector<u64> chain_;
};

}  // namespace bt::record
