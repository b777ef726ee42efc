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
      branch_totals_(totals_.size()) {}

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
  const Weight weight{1, sample.period};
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
    for (const u32 flags : flags_) tallies_.push_back(BranchTally::of({flags}));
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
  const auto add_total = [&](u64 count) {
    totals_[event.index] += {count, count};
    if (of_branches) branch_totals_[event.index] += count;
  };
  if (!options_.filter.covers_thread(who, slice.thread.name->text))
    return add_total(of_branches ? slice.edges() : slice.instructions());

  if (const process::Mapping* mapping = slice.thread.find_anywhere(slice.start))
    locator_.prepare(*mapping->object);
  if (!trace_counts_) trace_counts_.emplace(samples.trace());
  const u32 context = locator_.context_of(event, slice.thread, who);
  add_total(of_branches ? trace_counts_->add_branches(slice, context, options_.wants(need::kRanges))
                        : trace_counts_->add_instructions(slice, context));
  // Annotation wants the branches beside the instructions.
  if (!of_branches && options_.wants(need::kRanges))
    trace_counts_->add_branches(slice, context, false);
  if (options_.wants(need::kRanges)) trace_counts_->add_runs(slice, context);
  if (trace_counts_->is_large()) drain_trace_counts();
}

void Collector::drain_trace_counts() {
  if (!trace_counts_) return;
  const auto add_instruction = [&](const TraceCounts::Group& group, u64 address, u64 count) {
    lone_samples_.add(group.context, locator_.locate_branch_end(group.thread, address),
                      {count, count});
  };
  const auto add_branch = [&](const TraceCounts::Group& group, trace::Edge edge,
                              trace::Edge previous, u64 count) {
    const u32 before = previous.to ? locator_.edge_of(group.thread, previous.from, previous.to)
                                   : Transfer::kNoEdge;
    transfers_[{group.context, locator_.edge_of(group.thread, edge.from, edge.to), before}] +=
        count;
  };
  const auto add_run = [&](const TraceCounts::Group& group, u64 start, u64 end, bool ends_in_branch,
                           u64 count) {
    runs_.push_back({locator_.locate_branch_end(group.thread, start),
                     locator_.locate_branch_end(group.thread, end), ends_in_branch, count});
  };
  trace_counts_->drain({add_instruction, add_branch, add_run});
}

void Collector::read_branches(const stream::Item& item, const Sample& sample) {
  edges_.clear();
  flags_.clear();
  if (!item.record.event->attr.has_branch_history()) return;
  for (size_t i = 0; i < sample.branches.size(); ++i) {
    const perfdata::Branch branch = sample.branches[i];
    if ((branch.from == 0 && branch.to == 0) || branch.flags.on_wrong_path()) continue;
    flags_.push_back(static_cast<u32>(branch.flags.bits));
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
  const u32 kept_bits = options_.wants(need::kCycles) ? UINT32_MAX : ~kCycleBits;
  for (size_t i = 0; i < edges_.size(); ++i) {
    const u32 previous = !options_.wants(need::kRanges)  ? Transfer::kNoEdge
                         : !event.records_every_branch() ? Transfer::kHiddenEdge
                         : i + 1 < edges_.size()         ? edges_[i + 1]
                                                         : Transfer::kNoEdge;
    ++transfers_[{context, edges_[i], previous, flags_[i] & kept_bits, batch}];
  }
}

void Collector::add_counts_to(Samples& samples) const {
  for (size_t event = 0; event < totals_.size(); ++event) {
    samples.totals[event] += totals_[event];
    samples.branch_totals[event] += branch_totals_[event];
  }
  samples.runs.insert(samples.runs.end(), runs_.begin(), runs_.end());
  samples.transfers.insert(samples.transfers.end(), transfers_.begin(), transfers_.end());
}

Samples Collector::gather(SharedByCollectors& shared, PerThread<Collector>& collectors) {
  std::vector<Collector*> busy;
  collectors.for_each([&](Collector& collector) { busy.push_back(&collector); });
  parallel_for(busy.size(), [&](size_t i) { busy[i]->drain_trace_counts(); });

  Samples samples;

  samples.totals.resize(shared.recording.header().events.size());
  samples.branch_totals.resize(samples.totals.size());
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
