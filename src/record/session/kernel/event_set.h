#pragma once

#include <map>

#include "formats/perfdata/writer.h"
#include "record/session/events/event.h"
#include "record/session/kernel/ring_buffer.h"
#include "record/session/options.h"

namespace bt::record {

// Events opened on each thread and CPU, all writing to one ring buffer per CPU.
class EventSet {
 public:
  // The events start disabled: a command's start at its exec, others at enable().
  EventSet(std::vector<Event> events, std::span<const pid_t> threads, const RecordOptions& options);

  // As the kernel accepted them.
  const std::vector<perfdata::EventToWrite>& events() const { return events_; }

  void enable();
  void disable();
  // Readable when a buffer is half full, or a thread has ended.
  int fd() const { return epoll_.get(); }
  // Moves the records of all buffers to `out`.
  void drain(perfdata::ByteWriter& out);
  // As of the last drain(), every observed thread has exited.
  bool ended() const { return running_ == 0; }
  // Records that found their buffer full, by the kernel's own count. 0 before Linux 6.0.
  u64 lost() const;
  // Grows with every record that is no sample. Any thread may ask.
  u64 side_band_records() const;
  // An event without a level was limited to user code, as the kernel allows this user no more.
  bool kernel_was_denied() const { return kernel_was_denied_; }

 private:
  struct Opened {
    FileDescriptor fd;
    int cpu;
  };

  void open(Event event, std::span<const pid_t> threads, const RecordOptions& options);
  bool map_buffers(size_t pages);
  void connect_buffers(std::optional<size_t> pages);

  std::vector<perfdata::EventToWrite> events_;
  std::vector<Opened> opened_;
  std::map<int, std::unique_ptr<RingBuffer>> buffers_;  // by CPU
  FileDescriptor epoll_;
  size_t running_ = 0;
  bool starts_at_exec_;
  bool kernel_was_denied_ = false;
};

}  // namespace bt::record
