#include "record/session/output/counter_origins.h"

#include "formats/perfdata/sample.h"

namespace bt::record {
namespace {

bool has_totals(const perfdata::Record& record) {
  return record.type() == perfdata::RecordType::kSample && record.event &&
         record.event->attr.samples(perfdata::field::kRead);
}

i32 owner_of(const perfdata::Record& record, const perfdata::Sample& sample) {
  return record.event->attr.is(perfdata::AttrFlag::kInherit) ? sample.tid : 0;
}

}  // namespace

void CounterOrigins::note(const perfdata::Record& record) {
  if (record.type() == perfdata::RecordType::kExit)
    latest_.erase(perfdata::TaskRecord::parse(record).tid);
  if (!has_totals(record)) return;
  const auto sample = perfdata::Sample::parse(record);
  for (size_t i = 0; i < sample.counters.size(); ++i)
    latest_[owner_of(record, sample)][sample.counters.id(i)] = sample.counters.value(i);
}

void CounterOrigins::append_adjusted(const perfdata::Record& record, perfdata::ByteWriter& out) {
  const size_t start = out.size();
  out.append(record.bytes());
  if (record.type() == perfdata::RecordType::kExit)
    origins_.erase(perfdata::TaskRecord::parse(record).tid);
  if (!has_totals(record)) return;
  const auto sample = perfdata::Sample::parse(record);
  const auto origins = origins_.find(owner_of(record, sample));
  const perfdata::CounterValues& counters = sample.counters;
  const size_t first = start + (counters.words.bytes().data() - record.data);
  for (size_t i = 0; origins != origins_.end() && i < counters.size(); ++i)
    out.put_at<u64>(first + 8 * i * counters.stride,
                    counters.value(i) - origins->second[counters.id(i)]);
}

}  // namespace bt::record
