#include "record/event_recorder.h"

#include <poll.h>

#include <algorithm>

#include "record/events/pmu.h"
#include "record/kernel/event_set.h"
#include "record/output/recording.h"

namespace bt::record {
namespace {

constexpr int kFlushMilliseconds = 100;

void configure(std::vector<Event>& events, const RecordOptions& options) {
  SamplingOptions sampling = options.sampling;
  sampling.cpu |= options.target.is_cpu_wide() || !options.target.cpus.empty();
  for (Event& event : events) apply_sampling(sampling, event.attr);
  const bool first_is_on_every_cpu = events[0].cpus.empty() && options.target.cpus.empty();
  if (!first_is_on_every_cpu) events.push_back(make_dummy_event(events[0].attr));
  apply_tracking(sampling, (first_is_on_every_cpu ? events.front() : events.back()).attr);
}

void start(EventSet& set, const Target& target, Recording& recording) {
  const auto any_event = [&](auto test) {
    return std::ranges::any_of(set.events(), test, &perfdata::EventToWrite::attr);
  };
  const auto reaches_kernel = [](const perfdata::Attr& attr) {
    return !attr.is(perfdata::AttrFlag::kExcludeKernel) ||
           attr.branch_sample_type & perfdata::branch_filter::kKernel;
  };
  const auto needs_data_mappings = [](const perfdata::Attr& attr) {
    return attr.has_copied_stack() || attr.samples(perfdata::field::kAddr);
  };
  if (any_event(reaches_kernel)) recording.add_kernel_mappings();
  set.enable();  // first, so that no mapping falls between /proc's list and the kernel's records
  perfdata::ByteWriter records;
  perfdata::RecordBuilder builder(set.events()[0].attr, records);
  target.describe(builder, set.events()[0].ids[0], any_event(needs_data_mappings));
  recording.add(records.bytes());
}

}  // namespace

void record_events(std::vector<Event> events, const RecordOptions& options, Target& target) {
  configure(events, options);
  EventSet set(std::move(events), target.threads(), options);
  Recording recording(options.output, set.events(), describe_pmus());
  start(set, target, recording);
  Workload* workload = target.workload();
  if (workload) workload->start();

  perfdata::ByteWriter records;
  for (bool ending = false; !ending;) {
    pollfd sources[] = {{set.fd(), POLLIN, 0}, {target.signals().fd(), POLLIN, 0}};
    poll(sources, std::size(sources), kFlushMilliseconds);
    target.signals().read();
    set.drain(records);
    ending = target.signals().end_signal() || (workload ? workload->has_ended() : set.ended());
    if (ending) {
      set.disable();
      set.drain(records);
    }
    recording.add(records.bytes());
    recording.end_round();
    records.clear();
  }
  recording.settle_losses(set.lost());
  recording.finish();
}

}  // namespace bt::record
