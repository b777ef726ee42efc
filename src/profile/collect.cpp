#include "profile/collect.h"

#include "base/per_thread.h"
#include "profile/address_cache.h"
#include "profile/call_chain.h"
#include "profile/loops.h"
#include "profile/place_cache.h"
#include "profile/return_address.h"
#include "profile/stack_sizes.h"
#include "profile/trace_counts.h"
#include "profile/trace_samples.h"

namespace bt::profile {
namespace {

using perfdata::CpuMode;
using perfdata::Sample;

constexpr u32 kCycleBits = 0xffff << 4;

// What the threads build together.
struct Shared {
  Shared(const Recording& source, const CollectOptions& chosen)
      : recording(source),
        options(chosen),
        chains(source, chosen.most_frames, CallChainReader::HardwareLeaf::kSampledAddress) {}

  const Recording& recording;
  const CollectOptions& options;
  CallChainReader chains;
  Interner<Context> contexts;
  Interner<Location> locations;
  Interner<Edge> edges;
  SequenceTable<StackCounts> stacks;
  BackgroundTasks background;
};

// A word of a recorded call chain, as a location. It counts as garbage only after other garbage
// if the two differ.
struct Caller {
  u32 location = 0;
  u32 after_garbage = 0;
  bool is_garbage = false;
};

// Then its files may not be needed at all. A failure comes again where the result is needed.
bool is_remembered(const symbols::Object& object) noexcept try {
  const std::optional<PlaceCache> cache = PlaceCache::of(object);
  return cache && cache->exists();
} catch (const std::exception&) {
  return false;
}

class Collector {
 public:
  explicit Collector(Shared& shared)
      : shared_(shared),
        options_(shared.options),
        totals_(shared.recording.header().events.size()),
        branch_totals_(totals_.size()) {}

  void add(const Item& item, const Sample& sample) {
    if (!options_.filter.covers_moment(sample)) return;
    const Weight weight{1, sample.period};
    totals_[item.event->index] += weight;
    const bool wants_branches = options_.branch_histories || options_.transfers;
    if (wants_branches) read_branches(item, sample);
    if (!options_.filter.covers_thread(sample, item.thread.name->text)) return;

    const u32 context = context_of(*item.event, item.thread, sample);
    if (options_.transfers) add_transfers(context);
    tallies_.clear();
    if (options_.branch_histories) {
      for (const u32 flags : flags_) tallies_.push_back(BranchTally::of({flags}));
      remove_loops(edges_, tallies_);
    }
    key_.assign({context, locate(item.thread, {sample.ip, sample.cpu_mode()}),
                 static_cast<u32>(tallies_.size())});
    key_.insert(key_.end(), edges_.begin(), edges_.begin() + tallies_.size());
    if (options_.call_chains) add_chain(item, sample);
    if (key_.size() == Stack::kHeaderWords) {
      lone_samples_[{context, key_[1]}] += weight;
      return;
    }
    shared_.stacks.update(key_, [&](StackCounts& counts) {
      counts.weight += weight;
      if (!tallies_.empty()) counts.tallies.add(tallies_);
    });
  }

  void add(const trace::Slice& slice) {
    const TraceSamples& samples = *shared_.recording.trace_samples();
    const perfdata::Event& event = samples.counted_event();
    const trace::Context& moment = slice.context;
    const perfdata::SampleIdentity who{moment.pid, moment.tid, moment.cpu, moment.time};
    if (!options_.filter.covers_moment(who)) return;
    const bool of_branches = samples.exact() == TraceSamples::Exact::kBranches;
    const auto add_total = [&](u64 count) {
      totals_[event.index] += {count, count};
      if (of_branches) branch_totals_[event.index] += count;
    };
    if (!options_.filter.covers_thread(who, slice.thread.name->text))
      return add_total(of_branches ? slice.edges() : slice.instructions());

    if (const process::Mapping* mapping = slice.thread.find_anywhere(slice.start))
      prepare(*mapping->object);
    if (!trace_counts_) trace_counts_.emplace(samples.trace());
    const u32 context = context_of(event, slice.thread, who);
    add_total(of_branches ? trace_counts_->add_branches(slice, context, options_.transfer_ranges)
                          : trace_counts_->add_instructions(slice, context));
    // Annotation wants the branches beside the instructions.
    if (!of_branches && options_.transfer_ranges)
      trace_counts_->add_branches(slice, context, false);
    if (options_.transfer_ranges) trace_counts_->add_runs(slice, context);
    if (trace_counts_->is_large()) drain_trace_counts();
  }

  void drain_trace_counts() {
    if (!trace_counts_) return;
    const auto add_instruction = [&](const TraceCounts::Group& group, u64 address, u64 count) {
      key_.assign({group.context, locate_branch_end(group.thread, address), 0});
      shared_.stacks.update(key_, [&](StackCounts& counts) { counts.weight += {count, count}; });
    };
    const auto add_branch = [&](const TraceCounts::Group& group, trace::Edge edge,
                                trace::Edge previous, u64 count) {
      const u32 before =
          previous.to ? edge_of(group.thread, previous.from, previous.to) : Transfer::kNoEdge;
      transfers_[{group.context, edge_of(group.thread, edge.from, edge.to), before}] += count;
    };
    const auto add_run = [&](const TraceCounts::Group& group, u64 start, u64 end,
                             bool ends_in_branch, u64 count) {
      runs_.push_back({locate_branch_end(group.thread, start), locate_branch_end(group.thread, end),
                       ends_in_branch, count});
    };
    trace_counts_->drain({add_instruction, add_branch, add_run});
  }

  void add_counts_to(Profile& profile, StackSizes& sizes) const {
    for (size_t event = 0; event < totals_.size(); ++event) {
      profile.totals[event] += totals_[event];
      profile.branch_totals[event] += branch_totals_[event];
    }
    for (const auto& [key, weight] : lone_samples_)
      shared_.stacks.update(std::array{key.first, key.second, 0U},
                            [&weight = weight](StackCounts& counts) { counts.weight += weight; });
    profile.runs.insert(profile.runs.end(), runs_.begin(), runs_.end());
    sizes.merge(stack_sizes_);
    profile.transfers.insert(profile.transfers.end(), transfers_.begin(), transfers_.end());
  }

 private:
  u32 context_of(const perfdata::Event& event, const process::ThreadView& thread,
                 const perfdata::SampleIdentity& sample) {
    const u64 quantum = options_.time_quantum;
    const Context context{event.index,
                          options_.comm ? thread.name->id : 0,
                          options_.pid ? sample.pid : 0,
                          options_.tid ? sample.tid : 0,
                          options_.cpu ? sample.cpu : 0,
                          quantum ? sample.time / quantum * quantum : 0};
    const auto [entry, is_new] = contexts_.try_emplace(context);
    if (is_new) entry->second = shared_.contexts.intern(context);
    return entry->second;
  }

  u32 locate(const process::ThreadView& thread, const ChainFrame& frame) {
    const u64 variant = static_cast<u64>(frame.mode) << 1 | frame.is_return_address;
    return locations_.get(thread, frame.address, variant, [&] {
      return intern(thread.find(frame.address - frame.is_return_address, frame.mode), frame);
    });
  }

  void add_chain(const Item& item, const Sample& sample) {
    shared_.chains.read(item, sample, chain_);
    stack_sizes_.add(item.thread, sample.tid, chain_);
    CpuMode broken_in = CpuMode::kUnknown;
    bool ends_in_garbage = false;
    for (const ChainFrame& frame : chain_.frames) {
      if (!frame.is_return_address || frame.was_unwound || !options_.folds_garbage) {
        key_.push_back(locate(item.thread, frame));
        ends_in_garbage = false;
        continue;
      }
      const Caller caller = locate_caller(item.thread, frame);
      const u32 location = broken_in == frame.mode ? caller.after_garbage : caller.location;
      ends_in_garbage = caller.is_garbage || location != caller.location;
      if (ends_in_garbage) broken_in = frame.mode;
      if (!ends_in_garbage || key_.back() != location) key_.push_back(location);
    }
    if (chain_.end != ChainEnd::kWhole && !ends_in_garbage)
      key_.push_back(marker({.offset = static_cast<u64>(chain_.end),
                             .mode = CpuMode::kUser,
                             .role = Location::Role::kCut}));
  }

  Caller locate_caller(const process::ThreadView& thread, const ChainFrame& frame) {
    return callers_.get(thread, frame.address, static_cast<u64>(frame.mode), [&]() -> Caller {
      const process::Mapping* mapping = thread.find(frame.address - 1, frame.mode);
      const auto garbage = [&] {
        return marker({.object = mapping ? mapping->object : nullptr,
                       .mode = frame.mode,
                       .role = Location::Role::kGarbage});
      };
      const ReturnAddress verdict = judge_return_address(mapping, frame.address);
      if (verdict == ReturnAddress::kImpossible) return {garbage(), garbage(), true};
      const u32 location =
          intern(mapping, {frame.address, frame.mode, verdict != ReturnAddress::kSignalReturn});
      return {location, verdict == ReturnAddress::kWithoutCall ? garbage() : location};
    });
  }

  u32 marker(const Location& location) {
    const auto [entry, is_new] = markers_.try_emplace(location);
    if (is_new) entry->second = shared_.locations.intern(location);
    return entry->second;
  }

  u32 locate_branch_end(const process::ThreadView& thread, u64 address) {
    return intern(thread.find_anywhere(address), {address, thread.mode_of(address)});
  }

  u32 intern(const process::Mapping* mapping, const ChainFrame& frame) {
    if (mapping) prepare(*mapping->object);
    return shared_.locations.intern(Location{
        mapping ? mapping->object : nullptr,
        mapping ? mapping->offset_of(frame.address) : frame.address,
        options_.run_time_addresses ? frame.address : 0, frame.mode, frame.is_return_address});
  }

  // Inflating a large binary's DWARF is serial, and takes as long as reading all samples.
  void prepare(const symbols::Object& object) {
    if (!object.claim_preparation()) return;
    shared_.background.start([&object, &shared = shared_]() noexcept {
      if (shared.options.prepares_debug_info && is_remembered(object)) return;
      shared.background.start([&object] { object.prepare_symbols(); });
      if (shared.options.prepares_debug_info) object.prepare_debug_info();
    });
  }

  u32 edge_of(const process::ThreadView& thread, u64 from, u64 to) {
    return edge_cache_.get(thread, from, to, [&] {
      return shared_.edges.intern(
          Edge{locate_branch_end(thread, from), locate_branch_end(thread, to)});
    });
  }

  void read_branches(const Item& item, const Sample& sample) {
    edges_.clear();
    flags_.clear();
    if (!item.record.event->attr.has_branch_history()) return;
    for (size_t i = 0; i < sample.branches.size(); ++i) {
      const perfdata::Branch branch = sample.branches[i];
      if (branch.from == 0 && branch.to == 0) continue;
      flags_.push_back(static_cast<u32>(branch.flags.bits));
      edges_.push_back(edge_of(item.thread, branch.from, branch.to));
    }
    branch_totals_[item.event->index] += edges_.size();
  }

  void add_transfers(u32 context) {
    const u32 kept_bits = options_.transfer_cycles ? UINT32_MAX : ~kCycleBits;
    for (size_t i = 0; i < edges_.size(); ++i) {
      const bool has_previous = options_.transfer_ranges && i + 1 < edges_.size();
      ++transfers_[{context, edges_[i], has_previous ? edges_[i + 1] : Transfer::kNoEdge,
                    flags_[i] & kept_bits}];
    }
  }

  Shared& shared_;
  const CollectOptions& options_;
  std::vector<Weight> totals_;
  std::vector<u64> branch_totals_;
  StackSizes stack_sizes_;
  // Those without a chain or a history, by context and location. They repeat so often that the
  // threads would keep taking the same rows of the shared table from each other.
  absl::flat_hash_map<std::pair<u32, u32>, Weight> lone_samples_;
  absl::flat_hash_map<Transfer, u64> transfers_;
  std::vector<Run> runs_;

  std::optional<TraceCounts> trace_counts_;
  absl::flat_hash_map<Context, u32> contexts_;
  AddressCache<u32> locations_;
  AddressCache<Caller> callers_;
  absl::flat_hash_map<Location, u32> markers_;
  AddressCache<u32> edge_cache_;

  // Of the current sample.
  std::vector<u32> key_;
  std::vector<u32> edges_;
  std::vector<u32> flags_;
  std::vector<BranchTally> tallies_;
  CallChain chain_;
};

Profile gather(Shared& shared, PerThread<Collector>& collectors) {
  const Recording& recording = shared.recording;
  Profile profile;
  profile.totals.resize(recording.header().events.size());
  profile.branch_totals.resize(profile.totals.size());
  StackSizes sizes;
  collectors.for_each([&](const Collector& collector) { collector.add_counts_to(profile, sizes); });
  profile.cut_stack_sizes = sizes.needed();
  profile.recording = &recording;
  profile.contexts = shared.contexts.take();
  profile.locations = shared.locations.take();
  profile.edges = shared.edges.take();
  for (const Stack::Row* row : shared.stacks.finish()) profile.stacks.emplace_back(row);
  profile.stack_storage = std::move(shared.stacks);
  return profile;
}

}  // namespace

Profile collect(Recording& recording, const CollectOptions& options, Progress& progress) {
  Shared shared(recording, options);
  PerThread<Collector> collectors;
  const auto add_batch = [&](const Batch& batch, size_t) {
    Collector& collector = collectors.local(shared);
    Sample sample;
    for (const Item& item : batch.items)
      if (item.is_sample() && recording.parse(item, sample)) collector.add(item, sample);
    if (batch.slices)
      for (const trace::Slice& slice : *batch.slices) collector.add(slice);
  };
  StreamOptions stream = options.stream;
  stream.whole_slices = true;
  recording.stream(stream, progress, add_batch, [](size_t) {});
  std::vector<Collector*> busy;
  collectors.for_each([&](Collector& collector) { busy.push_back(&collector); });
  parallel_for(busy.size(), [&](size_t i) { busy[i]->drain_trace_counts(); });
  progress.begin("Reading symbols");

  return gather(shared, collectors);
}

struct Survey::State {
  State(const Recording& recording, CollectOptions chosen)
      : options(std::move(chosen)), shared(recording, options) {}

  CollectOptions options;
  Shared shared;
  PerThread<Collector> collectors;
};

Survey::Survey(const Recording& recording, CollectOptions options)
    : state_(std::make_unique<State>(recording, std::move(options))) {
  constexpr size_t kSmall = size_t{8} << 20;
  size_t size = 0;
  for (const auto& [name, file] : recording.reader().files()) size += file->bytes().size();
  takes_all_ = size > 0 && size < kSmall && !recording.trace_samples();
}

Survey::~Survey() = default;

void Survey::add(const Item& item, const Sample& sample) {
  constexpr u64 kMix = 0x9e3779b97f4a7c15;
  if (item.branch && !sample.ip) return;  // where a trace resumes
  if (takes_all_ || (sample.time + sample.ip) * kMix >> 59 == 0)
    state_->collectors.local(state_->shared).add(item, sample);
}

Profile Survey::finish() { return gather(state_->shared, state_->collectors); }

}  // namespace bt::profile
