#include "record/kernel/ring_buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace bt::record {

std::unique_ptr<RingBuffer> RingBuffer::map(int event_fd, size_t pages) {
  const size_t size = (pages + 1) * sysconf(_SC_PAGESIZE);
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, event_fd, 0);
  if (start == MAP_FAILED) return nullptr;
  return std::make_unique<RingBuffer>(static_cast<perf_event_mmap_page*>(start), size);
}

RingBuffer::~RingBuffer() { munmap(control_, mapped_size_); }

void RingBuffer::drain(perfdata::ByteWriter& out) {
  const u64 head = written();
  const u64 tail = control_->data_tail;
  if (head == tail) return;
  const Bytes data(reinterpret_cast<const u8*>(control_) + control_->data_offset,
                   control_->data_size);
  const size_t start = tail % data.size();
  const size_t before_wrap = std::min<size_t>(head - tail, data.size() - start);
  out.append(data.subspan(start, before_wrap)).append(data.first(head - tail - before_wrap));
  __atomic_store_n(&control_->data_tail, head, __ATOMIC_RELEASE);
}

}  // namespace bt::record
