#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "record/session/kernel/event_set.h"
#include "record/session/live/wait_watcher.h"

namespace bt::record {

// What was in all the kernel's buffers at one time.
struct Pass {
  perfdata::ByteWriter records;
  std::vector<Glimpse> glimpses;
};

// Empties the kernel's buffers. With stack copies they last for milliseconds, less than opening a
// binary or writing a file can take, so then a thread does nothing else.
class RecordPump {
 public:
  struct Options {
    bool has_thread = false;
    bool trims_stacks = false;  // to what the kernel has filled of them
    WaitWatcher* watcher = nullptr;
  };

  RecordPump(EventSet& set, const perfdata::Header& header, const Options& options);
  ~RecordPump();

  void start();
  // Records of the recorder's own, for the next pass.
  void add(Bytes records);
  // Readable when take() is due; -1 if passes are made without it.
  int fd() const { return options_.has_thread ? -1 : set_.fd(); }

  // The passes since the last call. With `up_to_now` it waits for two more, which between them hold
  // and settle all that has happened so far.
  std::deque<Pass> take(bool up_to_now);
  // Its memory is used again.
  void give_back(Pass pass);

 private:
  void run();
  void make_pass();
  void append_trimmed(const perfdata::Record& record, perfdata::ByteWriter& out) const;

  EventSet& set_;
  const perfdata::Header& header_;
  const Options options_;
  Pass next_;
  std::thread thread_;
  FileDescriptor wake_;

  std::mutex mutex_;
  std::condition_variable made_pass_;
  std::deque<Pass> passes_;
  perfdata::ByteWriter added_;
  std::vector<perfdata::ByteWriter> spare_;
  size_t queued_bytes_ = 0;
  u64 passes_made_ = 0;
  u64 passes_wanted_ = 0;
  bool is_ending_ = false;
  std::exception_ptr failure_;
};

}  // namespace bt::record
