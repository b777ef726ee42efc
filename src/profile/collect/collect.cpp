#include "profile/collect/collect.h"

#include "profile/collect/collector.h"
#include "profile/collect/second_run.h"
#include "profile/collect/stored_samples.h"
#include "replay/stream/trace_cache.h"

namespace bt::profile {

Samples collect(stream::Recording& recording, const CollectOptions& options, Progress& progress) {
  SharedByCollectors shared(recording, options);
  PerThread<Collector> collectors;
  stream::StreamOptions stream = options.stream;
  stream.whole_slices = true;
  stream.predicts = options.wants(need::kMisses | need::kHistories);
  stream.keeps_order = options.wants(kNeedsOfOrder);
  std::optional<stream::TraceCache> cache;
  std::optional<std::string> known;
  const auto knows_trace = [&] {
    if (auto found = stream::TraceCache::of(recording, question_of(options)))
      known = cache.emplace(std::move(*found)).load();
    return known.has_value();
  };
  stream.knows_trace = knows_trace;
  recording.stream(
      stream, progress,
      [&](const stream::Batch& batch, size_t) { collectors.local(shared).add(batch); },
      [](size_t) {});
  Samples samples = Collector::gather(shared, collectors);
  if (recording.second_run() &&
      options.wants(need::kTransfers | need::kHistories | need::kEfforts) && !knows_trace())
    add_second_run(recording, options, shared.background, progress, samples);
  if (known)
    samples = restore_samples(as_bytes(*known), recording.machine().objects());
  else if (cache)
    cache->store(store_samples(samples));
  progress.begin("Reading symbols");
  return samples;
}

struct Survey::State {
  State(const stream::Recording& recording, CollectOptions chosen)
      : options(std::move(chosen)), shared(recording, options) {}

  CollectOptions options;
  SharedByCollectors shared;
  PerThread<Collector> collectors;
};

Survey::Survey(const stream::Recording& recording, CollectOptions options)
    : state_(std::make_unique<State>(recording, std::move(options))) {
  constexpr size_t kSmall = size_t{8} << 20;
  size_t size = 0;
  for (const auto& [name, file] : recording.reader().files()) size += file->bytes().size();
  takes_all_ = size > 0 && size < kSmall && !recording.trace_samples();
}

Survey::~Survey() = default;

void Survey::add(const stream::Item& item, const perfdata::Sample& sample) {
  constexpr u64 kMix = 0x9e3779b97f4a7c15;
  if (item.branch && !sample.ip) return;  // where a trace resumes
  if (takes_all_ || (sample.time + sample.ip) * kMix >> 59 == 0)
    state_->collectors.local(state_->shared).add(item, sample);
}

Samples Survey::finish() { return Collector::gather(state_->shared, state_->collectors); }

}  // namespace bt::profile
