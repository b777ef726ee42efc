#include "formats/perfdata/throttling.h"

namespace bt::perfdata {
namespace {

// A pause ends with the next timer tick. One that looks longer includes time off the CPU.
constexpr u64 kLongestTick = 10'000'000;
constexpr u64 kShortestInterval = 1000;

// In nanoseconds; 0 if it depends on how fast the event counts.
u64 sampling_interval(const Attr& attr) {
  if (attr.is(AttrFlag::kFrequency))
    return attr.sample_period ? 1'000'000'000 / attr.sample_period : 0;
  return attr.is_clock() ? attr.sample_period : 0;
}

}  // namespace

void Throttling::apply(const Record& record) {
  if (record.type() != RecordType::kThrottle && record.type() != RecordType::kUnthrottle) return;
  ByteReader in = record.body();
  const u64 time = in.read<u64>();
  const u64 stream = in.skip(8).read<u64>();
  if (record.type() == RecordType::kThrottle) {
    ++count_;
    since_[stream] = time;
    return;
  }
  const auto start = since_.extract(stream);
  const u64 interval = record.event ? sampling_interval(record.event->attr) : 0;
  if (!start || time < start.mapped() || interval < kShortestInterval) return;
  const auto pause = static_cast<double>(std::min(time - start.mapped(), kLongestTick));
  missed_ += std::max(0.0, pause / static_cast<double>(interval) - 1);
}

}  // namespace bt::perfdata
