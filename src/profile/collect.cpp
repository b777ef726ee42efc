#include "profile/collect.h"

#include "base/per_thread.h"
#include "profile/address_cache.h"
#include "profile/call_chain.h"
#include "profile/loops.h"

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

    const u32 context = context_of(item, sample);
    if (options_.transfers) add_transfers(context);
    tallies_.clear();
    if (options_.branch_histories) {
      for (const u32 flags : flags_) tallies_.push_back(BranchTally::of({flags}));
      remove_loops(edges_, tallies_);
    }
    key_.assign({context, locate(item.thread, {sample.ip, sample.cpu_mode()}),
                 static_cast<u32>(tallies_.size())});
    key_.insert(key_.end(), edges_.begin(), edges_.begin() + tallies_.size());
    if (options_.call_chains) {
      shared_.chains.read(item, sample, chain_);
      cut_stacks_ += chain_.is_cut;
      for (const ChainFrame& frame : chain_.frames) key_.push_back(locate(item.thread, frame));
    }
    shared_.stacks.update(key_, [&](StackCounts& counts) {
      counts.weight += weight;
      if (!tallies_.empty()) counts.tallies.add(tallies_);
    });
  }

  void add_counts_to(Profile& profile) const {
    for (size_t event = 0; event < totals_.size(); ++event) {
      profile.totals[event] += totals_[event];
      profile.branch_totals[event] += branch_totals_[event];
    }
    profile.cut_stacks += cut_stacks_;
    profile.transfers.insert(profile.transfers.end(), transfers_.begin(), transfers_.end());
  }

 private:
  u32 context_of(const Item& item, const Sample& sample) {
    const u64 quantum = options_.time_quantum;
    const Context context{item.event->index,
                          options_.comm ? item.thread.name->id : 0,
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

  u32 locate_branch_end(const process::ThreadView& thread, u64 address) {
    const process::Mapping* mapping = thread.find_anywhere(address);
    const bool in_kernel = mapping ? mapping->object->identity().in_kernel() : address >> 63;
    return intern(mapping, {address, in_kernel ? CpuMode::kKernel : CpuMode::kUser});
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
    if (options_.prepares_debug_info)
      shared_.background.start([&object] { object.prepare_debug_info(); });
    shared_.background.start([&object] { object.prepare_symbols(); });
  }

  void read_branches(const Item& item, const Sample& sample) {
    edges_.clear();
    flags_.clear();
    if (!item.record.event->attr.has_branch_history()) return;
    for (size_t i = 0; i < sample.branches.size(); ++i) {
      const perfdata::Branch branch = sample.branches[i];
      if (branch.from == 0 && branch.to == 0) continue;
      flags_.push_back(static_cast<u32>(branch.flags.bits));
      edges_.push_back(edge_cache_.get(item.thread, branch.from, branch.to, [&] {
        return shared_.edges.intern(Edge{locate_branch_end(item.thread, branch.from),
                                         locate_branch_end(item.thread, branch.to)});
      }));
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
  u64 cut_stacks_ = 0;
  absl::flat_hash_map<Transfer, u64> transfers_;

  absl::flat_hash_map<Context, u32> contexts_;
  AddressCache<u32> locations_;
  AddressCache<u32> edge_cache_;

  // Of the current sample.
  std::vector<u32> key_;
  std::vector<u32> edges_;
  std::vector<u32> flags_;
  std::vector<BranchTally> tallies_;
  CallChain chain_;
};

}  // namespace

Profile collect(Recording& recording, const CollectOptions& options, Progress& progress) {
  Shared shared(recording, options);
  PerThread<Collector> collectors;
  const auto add_batch = [&](const Batch& batch, size_t) {
    Collector& collector = collectors.local(shared);
    Sample sample;
    for (const Item& item : batch.items)
      if (recording.parse(item, sample)) collector.add(item, sample);
  };
  recording.stream(options.stream, progress, add_batch, [](size_t) {});
  progress.begin("Reading symbols");

  Profile profile;
  profile.totals.resize(recording.header().events.size());
  profile.branch_totals.resize(profile.totals.size());
  collectors.for_each([&](const Collector& collector) { collector.add_counts_to(profile); });
  profile.contexts = shared.contexts.take();
  profile.locations = shared.locations.take();
  profile.edges = shared.edges.take();
  for (const Stack::Row* row : shared.stacks.finish()) profile.stacks.emplace_back(row);
  profile.stack_storage = std::move(shared.stacks);
  return profile;
}

}  // namespace bt::profile
