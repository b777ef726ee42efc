#include "record/session/kernel/ring_buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"

namespace bt::record {

std::unique_ptr<RingBuffer> RingBuffer::map(int event_fd, size_t pages) {
  const size_t size = (pages + 1) * sysconf(_SC_PAGESIZE);
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, event_fd, 0);
  if (start == MAP_FAILED) return nullptr;
  return std::make_unique<RingBuffer>(static_cast<perf_event_mmap_page*>(start), size);
}

RingBuffer::~RingBuffer() { munmap(control_, mapped_size_); }

Bytes RingBuffer::data() const {
  return {reinterpret_cast<const u8*>(control_) + control_->data_offset, control_->data_size};
}

// Records are multiples of 8 bytes, so a header never wraps.
u64 RingBuffer::count_new_records() {
  const u64 head = __atomic_load_n(&control_->data_head, __ATOMIC_ACQUIRE);
  while (counted_until_ < head) {
    const u8* header = &data()[counted_until_ % data().size()];
    side_band_records_ += load<u32>(header) != PERF_RECORD_SAMPLE;
    counted_until_ += std::max<u64>(load<u16>(header + 6), perfdata::kRecordHeaderSize);
  }
  return head;
}

u64 RingBuffer::side_band_records() {
  const std::scoped_lock lock(mutex_);
  const u64 waiting = count_new_records() - control_->data_tail;
  return side_band_records_ += waiting > data().size() / 4 * 3;
}

void RingBuffer::drain(const std::function<void(Bytes)>& take) {
  const std::scoped_lock lock(mutex_);
  const u64 head = count_new_records();
  for (u64 tail = control_->data_tail; tail < head;) {
    const Bytes rest = data().subspan(tail % data().size());
    const size_t size = std::max<size_t>(load<u16>(&rest[6]), perfdata::kRecordHeaderSize);
    if (size > rest.size()) {
      wrapped_.assign(rest.begin(), rest.end());
      wrapped_.insert(wrapped_.end(), data().begin(), data().begin() + (size - rest.size()));
    }
    take(size > rest.size() ? Bytes(wrapped_) : rest.first(size));
    tail += size;
  }
  __atomic_store_n(&control_->data_tail, head, __ATOMIC_RELEASE);
}

perfdata::Header header_of(std::span<const perfdata::EventToWrite> events) {
  perfdata::Header header;
  for (const perfdata::EventToWrite& event : events) {
    header.add_event(event.attr, event.ids);
    header.events.back().name = event.name;
  }
  return header;
}

void for_each_record(Bytes records, const perfdata::Header& header,
                     const std::function<void(const perfdata::Record&)>& visit) {
  for (ByteReader in(records); !in.done();) {
    const u16 size = ByteReader(in.rest()).skip(6).read<u16>();
    if (size < perfdata::kRecordHeaderSize) fail("the kernel wrote a record of {} bytes", size);
    const Bytes bytes = in.bytes(size);
    perfdata::Record record;
    record.data = bytes.data();
    record.size = size;
    record.type_number = load<u32>(bytes.data());
    record.misc = load<u16>(bytes.data() + 4);
    record.event = header.event_of(bytes, record.type() == perfdata::RecordType::kSample);
    visit(record);
  }
}

}  // namespace bt::record
