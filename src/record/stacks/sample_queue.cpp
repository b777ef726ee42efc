#include "record/stacks/sample_queue.h"

#include <ctime>
#include <utility>

namespace bt::record {
namespace {

constexpr size_t kCapacity = 64 << 20;

}  // namespace

void SampleQueue::push(u32 process, u32 thread, const perfdata::SampleToWrite& sample) {
  const std::scoped_lock lock(mutex_);
  if (records_.size() >= kCapacity) {
    ++lost_;
    return;
  }
  // Under the lock, so that no sample is older than a round that has been taken.
  timespec now{};
  clock_gettime(attr_.clock_id, &now);
  const u64 time = now.tv_sec * u64{1'000'000'000} + now.tv_nsec;
  perfdata::RecordBuilder(attr_, records_).sample({process, thread, time, event_id_}, sample);
}

void SampleQueue::take(perfdata::ByteWriter& samples) {
  samples.clear();
  const std::scoped_lock lock(mutex_);
  std::swap(records_, samples);
}

u64 SampleQueue::lost() const {
  const std::scoped_lock lock(mutex_);
  return lost_;
}

}  // namespace bt::record
