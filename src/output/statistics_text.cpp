#include "output/statistics_text.h"

#include <numeric>

#include "base/parallel.h"
#include "base/text.h"
#include "base/text_buffer.h"
#include "output/figures.h"

namespace bt::output {

using perfdata::RecordType;

void print_statistics(profile::Recording& recording, Progress& progress) {
  struct Counts {
    std::atomic<u64> samples = 0;
    std::atomic<u64> lost = 0;
  };
  const auto& events = recording.header().events;
  std::vector<Counts> by_event(events.size());
  const auto count = [&](const profile::Batch& batch, size_t) {
    for (const profile::Item& item : batch.items) {
      if (item.is_sample()) ++by_event[item.event->index].samples;
      if (item.record.type() == RecordType::kLostSamples && item.event)
        by_event[item.event->index].lost += perfdata::lost_count(item.record);
    }
  };
  recording.stream({.side_band = true}, progress, count, [](size_t) {});
  progress.finish();

  const auto& records = recording.reader().statistics().records;
  const u64 total = std::accumulate(records.begin(), records.end(), u64{0});
  TextBuffer out;
  const auto print_count = [&](std::string_view name, u64 number) -> TextBuffer& {
    return out.print("{:>20} events: {:10}", name, number);
  };
  const auto print_share = [&](std::string_view name, u64 number) {
    if (number) print_count(name, number).print("  ({:4.1f}%)\n", percent_of(number, total));
  };
  out << "\nAggregated stats:";
  if (records[static_cast<size_t>(RecordType::kAuxtrace)])
    out << " (excludes AUX area (e.g. instruction trace) decoded / synthesized events)";
  out << '\n';
  print_count("TOTAL", total) << '\n';
  u64 unknown = 0;
  for (u32 type = 0; type < records.size(); ++type) {
    const std::string_view name = perfdata::record_type_name(RecordType{type});
    if (name.empty())
      unknown += records[type];
    else
      print_share(name, records[type]);
  }
  print_share("UNKNOWN", unknown);
  for (const perfdata::Event& event : events) {
    const Counts& counts = by_event[event.index];
    if (counts.samples || counts.lost) out << printable(event.name) << " stats:\n";
    if (counts.samples) print_count("SAMPLE", counts.samples) << '\n';
    if (counts.lost) print_count("LOST_SAMPLES", counts.lost) << '\n';
  }
  out.flush();
}

}  // namespace bt::output
