#include "profile/collect/collector.h"

#include "base/error.h"
#include "profile/loops.h"
#include "replay/stream/trace_samples.h"

namespace bt::profile {
namespace {

using perfdata::Sample;

constexpr u32 kCycleBits = 0xffff << 4;

// Samples that are close in time share a batch, so that batches differ as the program's phases do.
// Short stacks repeat themselves, and each batch holds the repetitions once more, so they get few.
u32 batch_of(const Sample& sample, bool has_paths) {
  constexpr int kAboutFourMilliseconds = 22;
  constexpr u64 kGoldenRatio = 0x9e3779b97f4a7c15;
  if (has_paths) return (sample.time >> kAboutFourMilliseconds) % 256;
  return (sample.time ^ sample.ip) * kGoldenRatio >> 60;
}

}  // namespace

Collector::Collector(SharedByCollectors& shared)
    : shared_(shared),
      options_(shared.options),
      locator_(shared.options, shared.numbering, shared.background),
      totals_(shared.recording.header().events.size()),
      branch_totals_(totals_.size()),
      pass_totals_(totals_.size()) {}

void Collector::add(const stream::Batch& batch) {
  Sample sample;
  for (size_t i = 0; i < batch.items.size(); ++i) {
    locator_.expect(batch.look_ahead(i));
    const stream::Item& item = batch.items[i];
    if (item.is_sample() && shared_.recording.parse(item, sample)) add(item, sample);
  }
  if (batch.slices)
    for (const trace::Slice& slice : *batch.slices) add(slice);
}

void Collector::add(const stream::Item& item, const Sample& sample) {
  if (!options_.filter.covers_moment(sample)) return;
  // As in a trace, each counted instruction is a sample, so that shares of samples mean something.
  const Weight weight{item.event->attr.is_exact_count() ? sample.period : 1, sample.period};
  totals_[item.event->index] += weight;
  // A history ends where time is spent, so where there are paths, only they count branches.
  const bool has_paths = item.event->attr.has_paths();
  if (options_.wants(need::kHistories) || (options_.wants(need::kTransfers) && !has_paths)) {
    read_branches(item, sample);
    if (!has_paths) branch_totals_[item.event->index] += edges_.size();
  }
  const bool counts_path = has_paths && options_.wants(need::kTransfers) && read_path(item, sample);
  if (!options_.filter.covers_thread(sample, item.thread.name->text)) return;

  const u32 context = locator_.context_of(*item.event, item.thread, sample);
  const u32 location = locator_.locate(item.thread, {sample.ip, sample.cpu_mode()});
  const u32 batch = options_.wants(need::kRanges) ? batch_of(sample, has_paths) : 0;
  if (counts_path) add_path(item.thread, context, batch);
  if (options_.wants(need::kTransfers) && !has_paths)
    add_transfers(item.event->attr, context, batch);
  tallies_.clear();
  if (options_.wants(need::kHistories)) {
    for (const perfdata::BranchFlags flags : flags_)
      tallies_.push_back(item.event->attr.is_from_trace ? BranchTally::of_model(flags)
                                                        : BranchTally::of(flags));
    remove_loops(edges_, tallies_);
  }
  key_.assign({context, location, static_cast<u32>(tallies_.size())});
  key_.insert(key_.end(), edges_.begin(), edges_.begin() + tallies_.size());
  if (options_.wants(need::kChains)) {
    shared_.chains.read(item, sample, chain_);
    stack_sizes_.add(item.thread, sample.tid, chain_);
    locator_.locate_chain(item.thread, chain_, key_);
  }
  if (key_.size() == Stack::kHeaderWords) return lone_samples_.add(context, location, weight);
  shared_.stacks.update(key_, [&](StackCounts& counts) {
    counts.weight += weight;
    if (!tallies_.empty()) counts.tallies.add(tallies_);
  });
}

void Collector::add(const trace::Slice& slice) {
  const stream::TraceSamples& samples = *shared_.recording.trace_samples();
  const perfdata::Event& event = samples.counted_event();
  const trace::Context& moment = slice.context;
  const perfdata::SampleIdentity who{moment.pid, moment.tid, moment.cpu, moment.time};
  if (!options_.filter.covers_moment(who)) return;
  const bool of_branches = samples.exact() == stream::TraceSamples::Exact::kBranches;
  const bool with_ranges = options_.wants(need::kRanges);
  if (!slices_) {
    // Annotation wants the branches beside the instructions.
    slices_.emplace(samples.trace(), locator_,
                    SliceCollector::Wanted{.instructions = !of_branches,
                                           .branches = of_branches || with_ranges,
                                           .previous_edges = of_branches && with_ranges,
                                           .runs = with_ranges,
                                           .misses = options_.wants(need::kMisses),
                                           .passes = of_branches && options_.wants(need::kPasses)});
  }
  const SliceCollector::Totals totals =
      options_.filter.covers_thread(who, slice.thread.name->text)
          ? slices_->add(slice, locator_.context_of(event, slice.thread, who))
          : slices_->skip(slice);
  const u64 count = of_branches ? totals.branches : totals.instructions;
  totals_[event.index] += {count, count};
  if (of_branches) branch_totals_[event.index] += count;
  pass_totals_[event.index] += totals.passes;
}

void Collector::finish_slices() {
  if (!slices_) return;
  slices_->drain();
  for (const auto& [key, count] : slices_->executions())
    lone_samples_.add(key.first, key.second, {count, count});
}

void Collector::read_branches(const stream::Item& item, const Sample& sample) {
  edges_.clear();
  flags_.clear();
  if (!item.record.event->attr.has_branch_history()) return;
  for (size_t i = 0; i < sample.branches.size(); ++i) {
    const perfdata::Branch branch = sample.branches[i];
    if ((branch.from == 0 && branch.to == 0) || branch.flags.on_wrong_path()) continue;
    flags_.push_back(branch.flags);
    edges_.push_back(locator_.edge_of(item.thread, branch.from, branch.to));
  }
}

bool Collector::read_path(const stream::Item& item, const Sample& sample) {
  try {
    path_.decode(sample.raw);
  } catch (const Error&) {
    shared_.recording.count_damaged_record();
    return false;
  }
  for (const auto& step : path_.steps) branch_totals_[item.event->index] += step.count;
  return true;
}

void Collector::add_path(const process::ThreadView& thread, u32 context, u32 batch) {
  path_edges_.assign(1, options_.wants(need::kRanges) ? Transfer::kHiddenEdge : Transfer::kNoEdge);
  for (const perfdata::Branch& branch : path_.branches)
    path_edges_.push_back(locator_.edge_of(thread, branch.from, branch.to));
  for (const auto& [branch, previous, count] : path_.steps) {
    transfers_[{context, path_edges_[1 + branch],
                path_edges_[options_.wants(need::kRanges) ? previous : 0],
                static_cast<u32>(path_.branches[branch].flags.bits), batch}] += count;
  }
}

void Collector::add_transfers(const perfdata::Attr& event, u32 context, u32 batch) {
  // A transfer's flags are only ever the hardware's.
  const u32 kept_bits = event.is_from_trace             ? 0
                        : options_.wants(need::kCycles) ? UINT32_MAX
                                                        : ~kCycleBits;
  for (size_t i = 0; i < edges_.size(); ++i) {
    const u32 previous = !options_.wants(need::kRanges)  ? Transfer::kNoEdge
                         : !event.records_every_branch() ? Transfer::kHiddenEdge
                         : i + 1 < edges_.size()         ? edges_[i + 1]
                                                         : Transfer::kNoEdge;
    ++transfers_[{context, edges_[i], previous, static_cast<u32>(flags_[i].bits) & kept_bits,
                  batch}];
  }
}

void Collector::add_counts_to(Samples& samples) const {
  for (size_t event = 0; event < totals_.size(); ++event) {
    samples.totals[event] += totals_[event];
    samples.branch_totals[event] += branch_totals_[event];
    samples.pass_totals[event] += pass_totals_[event];
  }
  if (slices_) slices_->add_branches_to(samples);
  samples.transfers.insert(samples.transfers.end(), transfers_.begin(), transfers_.end());
}

Samples Collector::gather(SharedByCollectors& shared, PerThread<Collector>& collectors) {
  std::vector<Collector*> busy;
  collectors.for_each([&](Collector& collector) { busy.push_back(&collector); });
  parallel_for(busy.size(), [&](size_t i) { busy[i]->finish_slices(); });

  Samples samples;
  const stream::TraceSamples* traced = shared.recording.trace_samples();
  samples.is_counted = traced && traced->exact() != stream::TraceSamples::Exact::kNothing;
  samples.is_modelled = samples.is_counted && shared.options.wants(need::kMisses);
  samples.totals.resize(shared.recording.header().events.size());
  samples.branch_totals.resize(samples.totals.size());
  samples.pass_totals.resize(samples.totals.size());
  StackSizes sizes;
  LoneSamples lone;
  for (Collector* collector : busy) {
    collector->add_counts_to(samples);
    sizes.merge(collector->stack_sizes_);
    lone.merge(std::move(collector->lone_samples_));
  }
  lone.for_each([&](u32 context, u32 location, const Weight& weight) {
    shared.stacks.add_distinct(std::array{context, location, 0U}).weight = weight;
  });
  samples.cut_stack_sizes = sizes.needed();
  samples.contexts = shared.numbering.contexts.take();
  samples.locations = shared.numbering.locations.take();
  const process::ObjectTable& objects = shared.recording.machine().objects();
  for (Location& location : samples.locations) location.object = objects.settled(location.object);
  samples.edges = shared.numbering.edges.take();
  samples.stacks = std::move(shared.stacks);
  return samples;
}

}  // namespace bt::profile
