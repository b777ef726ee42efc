#pragma once

#include <linux/perf_event.h>

#include <functional>
#include <memory>
#include <mutex>

#include "formats/perfdata/record.h"
#include "formats/perfdata/writer.h"

namespace bt::record {

// The pages through which the kernel hands over an event's records.
class RingBuffer {
 public:
  // `pages` is a power of two. Null, with errno set, on failure.
  static std::unique_ptr<RingBuffer> map(int event_fd, size_t pages);

  RingBuffer(perf_event_mmap_page* control, size_t mapped_size)
      : control_(control), mapped_size_(mapped_size) {}
  RingBuffer(const RingBuffer&) = delete;
  ~RingBuffer();

  // Hands over the waiting records, one at a time.
  void drain(const std::function<void(Bytes)>& take);
  // Grows with every record that is no sample, drained or not, and while there may be no room for
  // one. Any thread may ask.
  u64 side_band_records();

 private:
  Bytes data() const;
  // Returns the end of what the kernel has written.
  u64 count_new_records();

  perf_event_mmap_page* control_;
  size_t mapped_size_;
  std::mutex mutex_;
  std::vector<u8> wrapped_;  // a record that lay across the end
  u64 counted_until_ = 0;
  u64 side_band_records_ = 0;
};

perfdata::Header header_of(std::span<const perfdata::EventToWrite> events);

// `records` are whole, and as the kernel writes them for the events of `header`.
void for_each_record(Bytes records, const perfdata::Header& header,
                     const std::function<void(const perfdata::Record&)>& visit);

}  // namespace bt::record
