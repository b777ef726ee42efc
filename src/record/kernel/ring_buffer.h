#pragma once

#include <linux/perf_event.h>

#include <memory>

#include "perfdata/writer_bytes.h"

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

  // Moves the waiting records to `out`.
  void drain(perfdata::ByteWriter& out);
  // How much the kernel has ever written. Any thread may ask.
  u64 written() const { return __atomic_load_n(&control_->data_head, __ATOMIC_ACQUIRE); }

 private:
  perf_event_mmap_page* control_;
  size_t mapped_size_;
};

}  // namespace bt::record
