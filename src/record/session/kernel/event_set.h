#pragma once

#include <atomic>
#include <map>

#include "formats/perfdata/writer.h"
#include "record/session/events/event.h"
#include "record/session/kernel/ring_buffer.h"
#include "record/session/options.h"

namespace bt::record {

// Events opened on each thread and CPU, all writing to one ring buffer per CPU.
class EventSet {
 public:
  static constexpr size_t kDefaultBufferSize = 512
                                               << 10;  // what perf_event_mlock_kb allows by default

  // The events start disabled: a command's start at its exec, others at enable().
  EventSet(std::vector<Event> events, std::span<const pid_t> threads, const RecordOptions& options);

  // Of the size that the user has `demanded`, or else as near to the `wanted` one, if that is not
  // 0, as may be locked.
  void connect_buffers(std::optional<size_t> demanded_pages, size_t wanted_pages);

  // As the kernel accepted them.
  const std::vector<perfdata::EventToWrite>& events() const { return events_; }

  // The GROUP_DESC feature; empty if there is no group.
  perfdata::ByteWriter describe_groups() const;

  // The dummy event that reports mappings and names; without one, as enable().
  void enable_tracking();
  // All but those that are to start disabled.
  void enable();
  void disable();
  // The event of that name, or all that take samples. False if there is none.
  bool set_enabled(bool on, std::string_view name);
  // Readable when a buffer is half full, or a thread has ended.
  int fd() const { return epoll_.get(); }
  // Hands over the records of all buffers. One thread does, which may be another than the owner.
  void drain(const std::function<void(Bytes)>& take);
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
    size_t event;
  };

  void open(Event event, std::span<const pid_t> threads, const RecordOptions& options);
  bool map_buffers(size_t pages);

  std::vector<perfdata::EventToWrite> events_;
  std::vector<Event> asked_;                      // the same, with what else was asked
  size_t leader_ = 0;                             // of the group being opened
  std::map<std::pair<int, pid_t>, int> leaders_;  // its descriptors, by CPU and thread
  std::vector<Opened> opened_;
  std::map<int, std::unique_ptr<RingBuffer>> buffers_;  // by CPU
  FileDescriptor epoll_;
  std::atomic<size_t> running_ = 0;
  bool starts_at_exec_;
  bool kernel_was_denied_ = false;
};

}  // namespace bt::record
